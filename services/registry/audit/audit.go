// Package audit records who changed what. It learns that from the RPCs themselves, so a new
// one is covered with no further code. It keeps the names of fields, and only the values that a handler notes.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// retention covers a yearly review.
const retention = 400 * 24 * time.Hour

// A Log is the audit log.
type Log struct{ Store *store.Store }

// Unary is a gRPC interceptor that runs inside the access gate. A change and its event are
// committed together, so neither is ever stored without the other.
func (l *Log) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, err error) {
	if !mayChange(info.FullMethod) {
		return handle(ctx, req)
	}
	event, err := l.describeRequest(ctx, info.FullMethod, req)
	if err != nil {
		return nil, err
	}
	note := &Note{}
	ctx = context.WithValue(ctx, noteKey{}, note)
	if waitsForRunners(info.FullMethod) {
		if resp, err = handle(ctx, req); err != nil {
			return nil, err
		}
		return resp, l.add(ctx, event, note, req, resp)
	}
	err = store.Atomically(ctx, func(ctx context.Context) (err error) {
		if resp, err = handle(ctx, req); err != nil || !didChange(req, resp) {
			return err
		}
		return l.add(ctx, event, note, req, resp)
	})
	return resp, err
}

// describeRequest comes before the change, because a deletion takes its target's name away.
func (l *Log) describeRequest(ctx context.Context, fullMethod string, req any) (event db.AddAuditEventParams, err error) {
	request := req.(proto.Message).ProtoReflect()
	caller := access.From(ctx)
	event = db.AddAuditEventParams{Actor: caller.Actor, KeyName: caller.KeyName, Action: path.Base(fullMethod), Fields: fieldNames(request)}
	switch {
	case fullMethod == v1.ConfigService_ApplyConfig_FullMethodName:
		event.TenantID = new(store.OperatorTenant)
	case access.InTenant(rpc.Rule(fullMethod)):
		event.TenantID = &caller.TenantID
	}
	if id, _ := target(request); store.IsID(id) && event.TenantID != nil {
		event.TargetID = id
		if event.TargetName, err = l.Store.AuditTargetName(ctx, id, *event.TenantID); err != nil {
			return event, fmt.Errorf("name the target of a change: %w", err)
		}
	}
	return event, nil
}

// add completes event with what the response and the handler tell, and stores it.
func (l *Log) add(ctx context.Context, event db.AddAuditEventParams, note *Note, req, resp any) (err error) {
	if id, name := target(resp.(proto.Message).ProtoReflect()); id != "" {
		event.TargetID, event.TargetName = id, cmp.Or(name, event.TargetName)
	}
	if link, ok := req.(interface{ GetEmail() string }); ok && event.TargetID == "" { // an invitation or a recovery
		event.TargetName = store.Text(store.Fold(link.GetEmail()))
	}
	if session, ok := resp.(*v1.Session); ok {
		event.Actor = cmp.Or(session.GetUser().GetEmail(), session.GetUser().GetId())
	}
	event.TargetID, event.TargetName = cmp.Or(note.TargetID, event.TargetID), cmp.Or(note.TargetName, event.TargetName)
	if event.Changes, err = store.Encode(&v1.AuditEvent{Changes: note.Changes}); err != nil {
		return err
	}
	summary := summarize(event.Action, note.Changes)
	event.FoldedText = store.Fold(event.Actor, event.KeyName, event.Action, event.TargetID, event.TargetName, summary.en, summary.zh)

	for _, tenantID := range tenantsOf(event, note) {
		event.ID, event.TenantID = store.NewID(), tenantID
		if err := l.Store.AddAuditEvent(ctx, event); err != nil {
			return fmt.Errorf("add an audit event: %w", err)
		}
	}
	return nil
}

// tenantsOf returns the tenants whose logs get an event. A nil one stands for the admins' log alone.
func tenantsOf(event db.AddAuditEventParams, note *Note) (tenantIDs []*string) {
	if len(note.TenantIDs) == 0 {
		return []*string{event.TenantID}
	}
	for _, id := range note.TenantIDs {
		tenantIDs = append(tenantIDs, &id)
	}
	return tenantIDs
}

// ListAll returns a page of all events, newest first.
func (l *Log) ListAll(ctx context.Context, req *v1.ListAuditEventsRequest) (*v1.ListAuditEventsResponse, error) {
	return l.list(ctx, resource.Query[db.AuditEvent]{}, req)
}

// List is ListAll for one tenant.
func (l *Log) List(ctx context.Context, tenantID string, req *v1.ListAuditEventsRequest) (*v1.ListAuditEventsResponse, error) {
	var query resource.Query[db.AuditEvent]
	query.Where("tenant_id = ?", tenantID)
	return l.list(ctx, query, req)
}

func (l *Log) list(ctx context.Context, query resource.Query[db.AuditEvent], req *v1.ListAuditEventsRequest) (*v1.ListAuditEventsResponse, error) {
	query.View, query.ID = "audit_events", func(row db.AuditEvent) string { return row.ID }
	if text := store.Fold(req.GetSearch()); text != "" {
		query.Where("strpos(folded_text, ?) > 0 OR action = ANY (?)", text, actionsSaying(text))
	}
	rows, next, err := query.Run(ctx, l.Store, req, "create_time desc")
	if err != nil {
		return nil, err
	}
	resp := &v1.ListAuditEventsResponse{NextPageToken: next}
	for _, row := range rows {
		stored, err := store.Decode[v1.AuditEvent](row.Changes)
		if err != nil {
			return nil, err
		}
		summary := summarize(row.Action, stored.GetChanges())
		resp.Events = append(resp.Events, &v1.AuditEvent{
			Id: row.ID, Time: timestamppb.New(row.CreatedAt), TenantId: store.OrEmpty(row.TenantID), TenantName: row.TenantName,
			Actor: row.Actor, KeyName: row.KeyName, Action: row.Action, TargetId: row.TargetID, TargetName: row.TargetName,
			Fields: row.Fields, Changes: stored.GetChanges(), Summary: summary.en, SummaryZh: summary.zh,
		})
	}
	return resp, nil
}

// Sweep deletes the events that are past retention.
func (l *Log) Sweep(ctx context.Context) error {
	return l.Store.DeleteAuditEventsBefore(ctx, time.Now().Add(-retention))
}
