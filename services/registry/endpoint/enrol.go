package endpoint

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// These name no other endpoint, since an enrolment key may not read.
var (
	otherGroup = &cause.Kind{
		Code: "enrol_other_group", Status: codes.PermissionDenied,
		EN: "This key enrols into the group %q only.",
		ZH: "此密钥只能向分组 %q 登记设备。",
	}
	leftGroup = &cause.Kind{
		Code: "enrol_left_group", Status: codes.FailedPrecondition,
		EN: "This device's endpoint has been moved out of the group %q. Move it back, or delete it.",
		ZH: "此设备的接入点已被移出分组 %q。请把它移回来，或将其删除。",
	}
	nameTaken = &cause.Kind{
		Code: "enrol_name_taken", Status: codes.AlreadyExists,
		EN: "Another endpoint is named %q. Give this device another name.",
		ZH: "已有名为 %q 的接入点，请为此设备另取名称。",
	}
	agentTaken = &cause.Kind{
		Code: "enrol_agent_taken", Status: codes.AlreadyExists,
		EN: "Another endpoint already leads to this URL's agent.",
		ZH: "已有其他接入点连接到此地址对应的智能体。",
	}
)

func (s *Service) EnrolEndpoint(ctx context.Context, req *v1.EnrolEndpointRequest) (resp *v1.EnrolEndpointResponse, err error) {
	device := strings.TrimSpace(req.GetDevice())
	switch {
	case device == "":
		return nil, resource.Missing(nil, "device")
	case strings.ContainsFunc(device, unicode.IsControl):
		return nil, resource.BadCharacter(nil, "device")
	}
	if err := resource.Size(nil, "device", utf8.RuneCountInString(device), resource.MaxNameRunes); err != nil {
		return nil, err
	}
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		// The lock makes a request and its retry take turns.
		if _, err := tx.LockTenant(ctx, access.From(ctx).TenantID); err != nil {
			return err
		}
		into, err := enrolmentGroup(ctx, tx, req.GetGroup())
		if err == nil {
			resp, err = enrol(ctx, tx, into, device, req)
		}
		return err
	})
	return resp, err
}

// enrolmentGroup returns the key's own group, or for any other caller the one of that name.
func enrolmentGroup(ctx context.Context, tx *store.Store, name string) (db.Group, error) {
	caller := access.From(ctx)
	if caller.EnrolGroupID != "" {
		own, err := tx.GroupRow(ctx, caller.TenantID, caller.EnrolGroupID)
		if err == nil && name != "" && name != own.Name {
			err = otherGroup.New(own.Name).On("group")
		}
		return own, err
	}
	if name == "" {
		return db.Group{}, resource.Missing(nil, "group")
	}
	rows, err := tx.GroupRows(ctx, caller.TenantID)
	if i := slices.IndexFunc(rows, func(row db.Group) bool { return row.Name == name }); i >= 0 {
		return rows[i], nil
	}
	return db.Group{}, cmp.Or(err, group.Among(nil, name))
}

func enrol(ctx context.Context, tx *store.Store, into db.Group, device string, req *v1.EnrolEndpointRequest) (*v1.EnrolEndpointResponse, error) {
	row, err := tx.LockEnrolledEndpoint(ctx, into.TenantID, into.ID, device)
	isNew, stored := store.IsMissing(err), &v1.Endpoint{Name: device, Groups: []string{into.Name}}
	switch {
	case isNew:
	case err != nil:
		return nil, err
	case !slices.Contains(row.Groups, into.Name):
		return nil, leftGroup.New(into.Name)
	default:
		if stored, err = Stored(tx, row); err != nil {
			return nil, err
		}
	}
	wanted := proto.CloneOf(stored)
	proto.Merge(wanted, &v1.Endpoint{
		Name: strings.TrimSpace(req.GetName()), Url: strings.TrimSpace(req.GetUrl()), Enabled: req.Enabled,
		Vars: req.GetVars(), Secrets: req.GetSecrets(),
	})
	next, err := Check(wanted)
	if err != nil {
		return nil, err
	}
	if next.URL() == "" {
		return nil, resource.Missing(stored, "url")
	}
	if err := checkUnique(ctx, tx, into.TenantID, row, next); err != nil {
		return nil, err
	}
	resp := &v1.EnrolEndpointResponse{EndpointId: row.ID, Created: isNew, Changed: true}
	if isNew {
		if resp.EndpointId, err = Create(ctx, tx, into.TenantID, wanted); err == nil {
			err = tx.PutEnrolment(ctx, into.ID, device, resp.EndpointId)
		}
	} else {
		audit.Annotate(ctx, audit.Note{Changes: resource.Diff(stored, next.endpoint)})
		batch := Batch{Tx: tx, TenantID: into.TenantID}
		if resp.Changed, err = batch.Update(row.ID, stored, next); err == nil {
			err = batch.Send(ctx)
		}
	}
	audit.Annotate(ctx, audit.Note{TargetID: resp.EndpointId, TargetName: next.Name()})
	return resp, err
}

// checkUnique refuses a name or an agent that row, which is zero for a new endpoint, would come to share.
// Servers tell agents apart by name, and two sockets to one agent push each other out.
func checkUnique(ctx context.Context, tx *store.Store, tenantID string, row db.Endpoint, next Settings) error {
	if name := next.Name(); name != row.Name {
		if taken, err := tx.EndpointNameIsTaken(ctx, tenantID, store.Fold(name), name); err != nil || taken {
			return cmp.Or(err, error(nameTaken.New(name).On("name")))
		}
	}
	if key := next.PeerKey(tx); key != row.PeerKey {
		if taken, err := tx.AgentIsTaken(ctx, tenantID, key); err != nil || taken {
			return cmp.Or(err, error(agentTaken.New().On("url")))
		}
	}
	return nil
}

// Proto returns the settings, secrets included. The caller must not change them.
func (s Settings) Proto() *v1.Endpoint { return s.endpoint }
