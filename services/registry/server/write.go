package server

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	overQuota = &cause.Kind{
		Code: "server_quota", Status: codes.ResourceExhausted,
		EN: "You have as many servers as your quota allows. Delete one, or ask an admin to raise it.",
		ZH: "服务数量已达配额上限，请删除一个，或请管理员提高配额。",
	}
)

// Create checks a server, adds it to a tenant within its quota and trust, and returns its id.
func Create(ctx context.Context, tx *store.Store, tenantID string, given *v1.Server) (string, error) {
	settings, err := Check(given)
	if err != nil {
		return "", err
	}
	tenant, err := admit(ctx, tx, tenantID)
	if err != nil {
		return "", err
	}
	row := db.PutServerParams{ID: store.NewID(), TenantID: tenantID}
	if row.PublicOnly, err = checkNewTrust(ctx, tenant, settings.server); err != nil {
		return "", err
	}
	return row.ID, put(ctx, tx, row, settings)
}

// CreateManaged adds a server of the config file, to which no quota applies, and returns its id.
func CreateManaged(ctx context.Context, tx *store.Store, settings Settings) (string, error) {
	id := store.NewID()
	return id, put(ctx, tx, db.PutServerParams{ID: id, TenantID: store.OperatorTenant, Managed: true}, settings)
}

// CreateDraft stores settings under a new id for one discovery. edited is the stored
// server that they would replace, or nil. The caller deletes the draft.
func CreateDraft(ctx context.Context, st *store.Store, tenantID string, edited *db.Server, settings Settings) (string, error) {
	draft := db.PutServerParams{ID: store.NewID(), TenantID: tenantID, Draft: true}
	tenant, err := st.Tenant(ctx, tenantID)
	if err != nil {
		return "", err
	}
	var stored *v1.Server
	if edited != nil {
		if stored, err = Stored(st, *edited); err != nil {
			return "", err
		}
		if sameClient(stored, settings.server) {
			draft.DraftOf = &edited.ID
		}
		draft.ListingID = edited.ListingID
	}
	if edited == nil {
		draft.PublicOnly, err = checkNewTrust(ctx, tenant, settings.server)
	} else if draft.ListingID == nil {
		draft.PublicOnly, err = checkEditTrust(ctx, tenant, *edited, stored, settings.server)
	}
	if err != nil {
		return "", err
	}
	tested := proto.CloneOf(settings.server)
	tested.Enabled = new(true)
	return draft.ID, put(ctx, st, draft, Settings{tested})
}

// sameClient reports whether an OAuth grant for before is good for after.
func sameClient(before, after *v1.Server) bool {
	return proto.Equal(before.GetAuth(), after.GetAuth()) && !moved(before, after)
}

// admit checks that a tenant may have one more server. That holds until tx ends.
func admit(ctx context.Context, tx *store.Store, tenantID string) (db.Tenant, error) {
	tenant, err := tx.LockTenant(ctx, tenantID)
	if err != nil || tenant.MaxServers == 0 {
		return tenant, err
	}
	used, err := tx.CountServers(ctx, tenantID)
	if err == nil && used >= int64(tenant.MaxServers) {
		err = overQuota.New()
	}
	return tenant, err
}

// Update replaces a server's settings, and reports whether that changes anything.
func Update(ctx context.Context, tx *store.Store, row db.Server, next Settings) (bool, error) {
	before, err := Stored(tx, row)
	if err != nil || next.Equal(before) {
		return false, err
	}
	after := next.server
	rewired := !proto.Equal(connection(before), connection(after))
	if row.ListingID != nil {
		err = vetCredentials(ctx, tx, *row.ListingID, before.GetAuth(), after.GetAuth())
	} else if err = keepShareable(ctx, tx, row.ID, after); err == nil && rewired {
		row.PublicOnly, err = vetRewiring(ctx, tx, row, before, next)
	}
	if err != nil {
		return false, err
	}
	if err := put(ctx, tx, db.PutServerParams{ID: row.ID, TenantID: row.TenantID, PublicOnly: row.PublicOnly}, next); err != nil {
		return false, err
	}
	if rewired || after.GetEnabled() && !before.GetEnabled() {
		return true, tx.ReconnectServer(ctx, row.ID)
	}
	if !maps.Equal(before.GetPin(), after.GetPin()) { // toolrunners hide them from subscribers
		if err := tx.ReconnectSubscriptions(ctx, row.ID); err != nil {
			return false, err
		}
	}
	if !proto.Equal(before.GetToolDefaults(), after.GetToolDefaults()) { // discovery checks the names in them
		return true, tx.HastenServers(ctx, 0, []string{row.ID})
	}
	return true, nil
}

// vetRewiring applies the trust rules to a change in how a server is reached, and protects its subscribers.
// It returns the server's new public_only column.
func vetRewiring(ctx context.Context, tx *store.Store, row db.Server, before *v1.Server, next Settings) (publicOnly bool, err error) {
	after := next.server
	tenant, err := tx.Tenant(ctx, row.TenantID)
	if err != nil {
		return false, err
	}
	if publicOnly, err = checkEditTrust(ctx, tenant, row, before, after); err != nil {
		return false, err
	}
	elsewhere := moved(before, after) || tokenOrigin(before) != tokenOrigin(after)
	if elsewhere {
		if err := tx.DropSubscriberCredentials(ctx, row.ID); err != nil {
			return false, err
		}
	}
	// An admin approved the server as it was, so a user's change of who learns what needs approval again.
	unapproved := !trusts(ctx, tenant) && (elsewhere || after.GetForwardIdentity() && !before.GetForwardIdentity())
	was, err := tx.Publication(ctx, row.ID)
	if err == nil && was.Published && (unapproved || checkSharing(after, v1.CredentialSharing(was.Sharing)) != nil) {
		err = unpublish(ctx, tx, row, was)
	}
	return publicOnly, err
}

// put completes row from settings and stores it.
func put(ctx context.Context, tx *store.Store, row db.PutServerParams, settings Settings) error {
	s := settings.server
	rest := withoutColumns(s)
	var err error
	if row.ShownSettings, row.SealedSettings, err = resource.Seal(tx.Box, row.ID, rest); err != nil {
		return err
	}
	row.EditorsOnly = proto.Size(resource.Redact(rest)) > len(row.ShownSettings)
	row.ShapesCatalog = len(s.GetPin()) > 0 || len(variable.ServerNeeds(s)) > 0
	row.Name, row.Description, row.Enabled, row.Confirm = s.GetName(), s.GetDescription(), s.GetEnabled(), s.Confirm
	row.FoldedName, row.FoldedText = store.Fold(s.GetName()), store.Fold(s.GetName(), s.GetDescription())
	row.Kind, row.Host, row.Pool, row.ForwardIdentity = int32(s.GetKind()), store.Text(host(s)), s.GetPool(), s.GetForwardIdentity()
	row.TimeoutMillis = s.GetTimeout().AsDuration().Milliseconds()
	return tx.WithinBudget(ctx, row.TenantID, func(tx *store.Store) error { return tx.PutServer(ctx, row) })
}

// host returns the URL's host, or the command's base name.
func host(s *v1.Server) string {
	if parsed := resource.ParseHTTPURL(cmp.Or(s.GetUrl(), s.GetOpenapi().GetBaseUrl())); parsed != nil {
		return strings.ToLower(parsed.Host)
	}
	// A whole command line is sometimes given as the command, and its arguments may be secret.
	command, _, _ := strings.Cut(strings.TrimSpace(s.GetStdio().GetCommand()), " ")
	return command[strings.LastIndexAny(command, `/\`)+1:]
}
