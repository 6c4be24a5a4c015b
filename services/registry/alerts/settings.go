package alerts

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/paste"
	"queqiao/services/registry/access"
	"queqiao/services/registry/alerts/channel"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// maxChannels is one for each person and group of a team. Every alert is stored and sent once for each.
const maxChannels = 20

var (
	tooManyChannels = &cause.Kind{
		Code: "too_many_channels", Status: codes.ResourceExhausted,
		EN: "A tenant can have at most %d alert channels.",
		ZH: "每个租户最多只能有 %d 个告警渠道。",
	}
	nameTaken = &cause.Kind{
		Code: "channel_name_taken", Status: codes.AlreadyExists,
		EN: "There is a channel named %q already.",
		ZH: "已有名为“%s”的渠道。",
	}
)

func targetOf(settings *v1.Channel) channel.Target {
	return channel.Target{Kind: settings.GetKind(), URL: settings.GetUrl(), Secret: settings.GetSecret()}
}

// open returns a channel's settings, secrets included.
func open(st *store.Store, row db.Channel) (*v1.Channel, error) {
	if !row.HoldsJson {
		return resource.Open[v1.Channel](st.Box, row.ID, row.SealedSettings)
	}
	var hook struct{ URL, Secret string }
	err := st.Box.OpenJSON(row.ID, row.SealedSettings, &hook)
	return FromWebhook(&v1.Webhook{Url: hook.URL, Secret: hook.Secret}), err
}

// show returns a channel as the API does. One that cannot be read is shown as failing, so that it can be deleted.
func show(st *store.Store, row db.Channel) *v1.Channel {
	settings, openErr := open(st, row)
	failure, err := store.Decode[v1.Cause](row.LastFailure)
	if err := cmp.Or(openErr, err); err != nil {
		settings, failure = &v1.Channel{Name: row.Name, Enabled: &row.Enabled}, whyUnopened(err).Cause
	}
	target, shown := targetOf(settings), resource.Redact(settings)
	shown.Id, shown.Version, shown.Managed = row.ID, row.Version, row.Managed
	shown.Status = &v1.ChannelStatus{
		Kind: target.EffectiveKind(), Host: store.Text(target.Host()), HasSecret: target.Secret != "",
		LastDeliveryTime: store.Timestamp(row.DeliveredAt), LastFailure: failure, FailureCount: row.Failures,
	}
	return shown
}

func whyUnopened(err error) *cause.Error { return cmp.Or(store.Explain(err), cause.Internal.New()) }

func showAll(st *store.Store, rows []db.Channel) []*v1.Channel {
	shown := make([]*v1.Channel, len(rows))
	for i, row := range rows {
		shown[i] = show(st, row)
	}
	return shown
}

// An edit creates or changes one channel, in a transaction that has locked its tenant.
type edit struct {
	tx  *store.Store
	row db.Channel // of version 0 for a new channel
	// next has only the secrets that were given. It gets the others from kept, which is stored or a part of it.
	stored, next, kept *v1.Channel
	managed            bool
}

type saved struct {
	changes    []*v1.Change
	madeSecret string
	written    bool
}

func newEdit(tx *store.Store, tenantID string, next *v1.Channel) edit {
	return edit{tx: tx, row: db.Channel{ID: store.NewID(), TenantID: tenantID}, stored: &v1.Channel{}, next: next, kept: &v1.Channel{}}
}

// editNamed returns an edit that gives the channel of next's name exactly those settings, and creates it if need be.
func editNamed(ctx context.Context, tx *store.Store, tenantID string, next *v1.Channel) (edit, error) {
	e := newEdit(tx, tenantID, resource.Clean(next))
	if strings.ContainsRune(e.next.GetName(), 0) { // the query would end the transaction
		return e, resource.BadCharacter(next, "name")
	}
	row, err := tx.ChannelNamed(ctx, tenantID, e.next.GetName())
	if store.IsMissing(err) {
		return e, nil
	}
	if err != nil {
		return e, fmt.Errorf("load a channel: %w", err)
	}
	e.row = row
	e.stored, err = open(tx, row)
	return e, err
}

// complete gives next its defaults and the secrets that stay, and checks it. It returns the secret that it made, if any.
func (e edit) complete() (madeSecret string, err error) {
	next, given := e.next, e.next.GetSecret()
	if err := resource.KeepSecrets(next, e.kept); err != nil {
		return "", err
	}
	was, now := targetOf(e.stored), targetOf(next)
	switch {
	case given != "" && !now.IsWebhook(): // a webhook's is any bytes
		if next.Secret = paste.BearerToken(given); strings.ContainsFunc(next.Secret, unicode.IsControl) {
			return "", resource.BadCharacter(next, "secret")
		}
	case given == "" && now.EffectiveKind() != was.EffectiveKind():
		next.Secret = "" // it would mean something else
	case given == "" && next.GetSecret() != "" && !now.Signs() && resource.Origin(now.URL) != resource.Origin(was.URL):
		return "", resource.SecretNeeded(next, "secret")
	}
	if now.IsWebhook() && next.Secret == "" {
		madeSecret = channel.NewWebhookSecret()
		next.Secret = madeSecret
	}
	next.Enabled = resource.Enabled(next.Enabled)
	if err := resource.Validate(next); err != nil {
		return "", err
	}
	return madeSecret, targetOf(next).Check()
}

// publicOnly decides whether the channel goes without its tenant's trust. Whoever chooses where it posts decides that,
// but a member who repeats the stored URL takes no trust away.
func (e edit) publicOnly(ctx context.Context) bool {
	caller, url := access.From(ctx).PublicOnly, e.next.GetUrl()
	switch {
	case url != "" && url != e.stored.GetUrl():
		return caller
	case caller:
		return e.row.PublicOnly || e.next.GetKind() != e.stored.GetKind()
	}
	return e.row.PublicOnly && url == ""
}

func (e edit) save(ctx context.Context) (result saved, err error) {
	publicOnly := e.publicOnly(ctx) // before complete fills the URL in
	if result.madeSecret, err = e.complete(); err != nil {
		return result, err
	}
	row, next := e.row, e.next
	result.changes = resource.Diff(e.stored, next)
	if result.written = len(result.changes) > 0 || e.managed != row.Managed || publicOnly != row.PublicOnly; !result.written {
		return result, nil
	}
	if err := e.checkRoom(ctx); err != nil {
		return result, err
	}
	_, sealed, err := resource.Seal(e.tx.Box, row.ID, next)
	if err != nil {
		return result, err
	}
	err = e.tx.PutChannel(ctx, db.PutChannelParams{
		ID: row.ID, TenantID: row.TenantID, Name: next.GetName(), SealedSettings: sealed,
		Enabled: next.GetEnabled(), Managed: e.managed, PublicOnly: publicOnly,
	})
	if err == nil && (targetOf(next) != targetOf(e.stored) || publicOnly != row.PublicOnly) {
		err = e.tx.ForgetDeliveries(ctx, row.ID)
	}
	if err == nil && !next.GetEnabled() {
		err = e.tx.DeleteChannelAlerts(ctx, row.ID)
	}
	return result, err
}

func (e edit) checkRoom(ctx context.Context) error {
	rows, err := e.tx.Channels(ctx, e.row.TenantID)
	if err != nil {
		return fmt.Errorf("list channels: %w", err)
	}
	for _, other := range rows {
		if other.ID != e.row.ID && other.Name == e.next.GetName() {
			return nameTaken.New(other.Name).On("name")
		}
	}
	if e.row.Version == 0 && len(rows) >= maxChannels {
		return tooManyChannels.New(maxChannels)
	}
	return nil
}

// Stored returns a channel's settings, secrets included.
func Stored(st *store.Store, row db.Channel) (*v1.Channel, error) { return open(st, row) }

// editFromFile is editNamed for a file's entry. A webhook that has no secret there keeps the stored one,
// and with keepSecrets so does any channel, and its URL.
func editFromFile(ctx context.Context, tx *store.Store, tenantID string, settings *v1.Channel, keepSecrets bool) (edit, error) {
	e, err := editNamed(ctx, tx, tenantID, settings)
	if keepSecrets {
		e.kept = e.stored
	} else if targetOf(e.stored).IsWebhook() {
		e.kept.Secret = e.stored.GetSecret()
	}
	return e, err
}

// Compare returns what Load would change.
func Compare(ctx context.Context, tx *store.Store, tenantID string, settings *v1.Channel, keepSecrets bool) ([]*v1.Change, error) {
	e, err := editFromFile(ctx, tx, tenantID, settings, keepSecrets)
	if err != nil {
		return nil, err
	}
	_, err = e.complete()
	return resource.Diff(e.stored, e.next), err
}

// Load stores a file's channel under its name, in a transaction that has locked the tenant, and returns its id.
// Only the operator's file is managed.
func Load(ctx context.Context, tx *store.Store, tenantID string, settings *v1.Channel, managed, keepSecrets bool) (string, v1.ConfigAction, error) {
	e, err := editFromFile(ctx, tx, tenantID, settings, keepSecrets)
	if err != nil {
		return "", 0, err
	}
	if e.row.Managed && !managed {
		return "", 0, resource.Managed.New()
	}
	e.managed = managed
	result, err := e.save(ctx)
	switch {
	case e.row.Version == 0:
		return e.row.ID, v1.ConfigAction_CONFIG_ACTION_CREATED, err
	case result.written:
		return e.row.ID, v1.ConfigAction_CONFIG_ACTION_UPDATED, err
	}
	return e.row.ID, v1.ConfigAction_CONFIG_ACTION_UNCHANGED, err
}
