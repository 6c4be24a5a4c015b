// Package schedule keeps the calls that endpoints make later, and makes them. It serves ScheduleService,
// and gives the built-in server its tools for the same.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
	"queqiao/pkg/toolset/arguments"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

const (
	// maxOfDevice is more than a model can read out, and stops one that schedules in a loop.
	maxOfDevice = 100
	// maxOfEndpoint is for a relay with many devices.
	maxOfEndpoint = 1000
	// maxArgumentBytes holds a message of 2,500 Chinese characters.
	maxArgumentBytes = 8 << 10
	// maxPageSize keeps a page within the 4 MiB that gRPC clients accept by default.
	maxPageSize = 200
	// keptEnded is how many of an endpoint's schedules that failed for good stay for their owner to see.
	keptEnded = 20
	// troubleShown is how long a failure needs attention: long enough for someone who looks once a week.
	troubleShown = 7 * day
)

var (
	tooMany = &cause.Kind{
		Code: "too_many_schedules", Status: codes.ResourceExhausted,
		EN: "There can be at most %d schedules for a device, and %d for an endpoint. Cancel one first.",
		ZH: "每台设备最多可有 %d 个定时任务，每个接入点最多 %d 个，请先取消一个。",
	}
	argumentsTooLarge = &cause.Kind{
		Code: "schedule_too_large", Status: codes.InvalidArgument,
		EN: "The arguments of a scheduled call can have at most %d bytes.",
		ZH: "定时调用的参数最多为 %d 字节。",
	}
	endpointOff = &cause.Kind{
		Code: "schedule_endpoint_disabled",
		EN:   "The endpoint is disabled, and makes no scheduled call until it is enabled.",
		ZH:   "接入点已停用，重新启用前不会执行定时调用。",
	}
)

// A Service is one registry's part in schedules.
type Service struct {
	v1.UnimplementedScheduleServiceServer
	store   *store.Store
	feed    *feed.Feed
	invoker *invoke.Invoker
	log     *slog.Logger

	queue *river.Client[pgx.Tx]
	calls sync.WaitGroup // those that have been claimed, until their outcomes are stored
}

// New returns a Service, and starts nothing. The invoker must run for as long as Run does.
func New(st *store.Store, changes *feed.Feed, invoker *invoke.Invoker, log *slog.Logger) (_ *Service, err error) {
	s := &Service{store: st, feed: changes, invoker: invoker, log: log}
	s.queue, err = s.newQueue()
	return s, err
}

// A request is a model's or an owner's.
type request struct {
	tenantID, endpointID string
	call                 invoke.Later
	afterSeconds         int64
	at                   string
	repeat               v1.Repeat
	asking               *invoke.Asking // nil for an owner
}

// create stores a schedule, or returns a question for the user.
func (s *Service) create(ctx context.Context, req request) (row db.Schedule, question string, err error) {
	routed, err := endpoint.LoadRoute(ctx, s.store, req.tenantID, req.endpointID)
	if err != nil {
		return row, "", err
	}
	zone := calendar.Zone(routed.Route.GetTimeZone())
	switch {
	case !routed.Enabled:
		return row, "", endpointOff.New()
	case zone == nil:
		return row, "", calendar.BadZone.New()
	}
	times, due, err := firstDue(req.afterSeconds, req.at, req.repeat, zone, time.Now())
	if err != nil {
		return row, "", err
	}
	call := &req.call
	if call.Arguments = jsonwalk.AppendCompact(nil, call.Arguments); len(call.Arguments) > maxArgumentBytes {
		return row, "", argumentsTooLarge.New(maxArgumentBytes).On("arguments_json")
	}
	call.FirstTimes = times.first(due)
	question, err = s.invoker.Plan(ctx, routed.Route, toolset.Build(routed.Route, routed.Catalog), call, req.asking)
	if question != "" || err != nil {
		return row, question, err
	}
	id := store.NewID()
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		if err := makeRoom(ctx, tx, req.endpointID, call.Device); err != nil {
			return err
		}
		jobID, err := s.enqueue(ctx, tx, req.tenantID, id, due)
		if err != nil {
			return err
		}
		row, err = tx.AddSchedule(ctx, db.AddScheduleParams{
			ID: id, TenantID: req.tenantID, EndpointID: req.endpointID, Device: call.Device,
			Tool: call.Tool, ServerID: call.ServerID, ServerTool: call.ServerTool, SealedArguments: tx.Box.Seal(id, call.Arguments), Agreed: call.Agreed,
			Repeat: int32(cmp.Or(req.repeat, v1.Repeat_REPEAT_ONCE)), WallClock: times.wall, TimeZone: zone.String(),
			DueAt: &due, JobID: &jobID, JobAt: &due,
		})
		return err
	})
	return row, "", err
}

// makeRoom fails unless one more schedule is within the limits, which then holds until tx ends.
func makeRoom(ctx context.Context, tx *store.Store, endpointID, device string) error {
	if err := tx.LockSchedulesOf(ctx, endpointID); err != nil {
		return err
	}
	count, err := tx.CountSchedules(ctx, device, endpointID)
	if err != nil {
		return fmt.Errorf("count schedules: %w", err)
	}
	if count.OfDevice >= maxOfDevice || count.OfEndpoint >= maxOfEndpoint {
		return tooMany.New(maxOfDevice, maxOfEndpoint)
	}
	return tx.TrimEndedSchedules(ctx, endpointID, keptEnded)
}

// CreateSchedule implements ScheduleService.
func (s *Service) CreateSchedule(ctx context.Context, req *v1.CreateScheduleRequest) (*v1.Schedule, error) {
	given := []byte(cmp.Or(strings.TrimSpace(req.GetArgumentsJson()), "{}"))
	switch {
	case req.GetEndpointId() == "":
		return nil, resource.Missing(nil, "endpoint_id")
	case v1.Repeat_name[int32(req.GetRepeat())] == "":
		return nil, resource.UnknownValue(nil, "repeat")
	case given[0] != '{' || !rawjson.Valid(given):
		return nil, arguments.NotObject.New().On("arguments_json")
	}
	if err := resource.Size(nil, "device", len(req.GetDevice()), resource.MaxNameRunes); err != nil {
		return nil, err
	}
	row, _, err := s.create(ctx, request{
		tenantID: access.From(ctx).TenantID, endpointID: req.GetEndpointId(),
		call:         invoke.Later{Tool: strings.TrimSpace(req.GetTool()), Arguments: given, Device: strings.TrimSpace(req.GetDevice())},
		afterSeconds: int64(req.GetAfterSeconds()), at: req.GetAt(), repeat: req.GetRepeat(),
	})
	if err != nil {
		return nil, err
	}
	audit.Annotate(ctx, audit.Note{TargetID: row.ID, TargetName: row.Tool})
	return s.GetSchedule(ctx, &v1.GetScheduleRequest{Id: row.ID})
}

// GetSchedule implements ScheduleService.
func (s *Service) GetSchedule(ctx context.Context, req *v1.GetScheduleRequest) (*v1.Schedule, error) {
	found, err := s.store.ScheduleByID(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	if found.Schedule.TenantID != access.From(ctx).TenantID {
		return nil, store.NotFound.New()
	}
	return show(ctx, s.store, found.Schedule, found.EndpointName)
}

// ListSchedules implements ScheduleService.
func (s *Service) ListSchedules(ctx context.Context, req *v1.ListSchedulesRequest) (*v1.ListSchedulesResponse, error) {
	size, err := resource.PageSize(min(req.GetPageSize(), maxPageSize))
	if err != nil {
		return nil, err
	}
	keys, err := resource.PageKeys(req.GetPageToken(), 1)
	before := append(keys, uuid.Max.String())[0]
	if err != nil || !store.IsID(before) {
		return nil, resource.BadPageToken.New().On("page_token")
	}
	rows, err := s.listRows(ctx, req.GetEndpointId(), before, size+1)
	if err != nil {
		return nil, err
	}
	list := &v1.ListSchedulesResponse{}
	rows, list.NextPageToken = resource.CutPage(rows, size, func(row db.TenantSchedulesRow) []string { return []string{row.Schedule.ID} })
	list.Schedules, err = showAll(ctx, s.store, rows)
	return list, err
}

func (s *Service) listRows(ctx context.Context, endpointID, before string, limit int32) (named []db.TenantSchedulesRow, err error) {
	tenantID := access.From(ctx).TenantID
	if endpointID == "" {
		return s.store.TenantSchedules(ctx, tenantID, before, limit)
	}
	name, err := s.store.EndpointName(ctx, tenantID, endpointID)
	if err != nil {
		return nil, err
	}
	rows, err := s.store.EndpointSchedules(ctx, endpointID, before, limit)
	for _, row := range rows {
		named = append(named, db.TenantSchedulesRow{Schedule: row, EndpointName: name})
	}
	return named, err
}

// DeleteSchedule implements ScheduleService.
func (s *Service) DeleteSchedule(ctx context.Context, req *v1.DeleteScheduleRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.DeleteSchedule(ctx, access.From(ctx).TenantID, req.GetId())
		audit.Annotate(ctx, audit.Note{TargetName: row.Tool})
		return err
	})
}

// Troubled returns up to limit of a tenant's schedules whose last call needs attention, the latest first.
func Troubled(ctx context.Context, st *store.Store, tenantID string, limit int32) ([]*v1.Schedule, error) {
	rows, err := st.TroubledSchedules(ctx, tenantID, new(time.Now().Add(-troubleShown)), limit)
	if err != nil {
		return nil, fmt.Errorf("load troubled schedules: %w", err)
	}
	return showAll(ctx, st, rows)
}

func showAll[Row db.TenantSchedulesRow | db.TroubledSchedulesRow](ctx context.Context, st *store.Store, rows []Row) (all []*v1.Schedule, err error) {
	all = make([]*v1.Schedule, len(rows))
	for i, row := range rows {
		named := db.TenantSchedulesRow(row)
		if all[i], err = show(ctx, st, named.Schedule, named.EndpointName); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func show(ctx context.Context, st *store.Store, row db.Schedule, endpointName string) (_ *v1.Schedule, err error) {
	shown := &v1.Schedule{
		Id: row.ID, EndpointId: row.EndpointID, EndpointName: endpointName, Device: row.Device, Tool: row.Tool,
		Repeat: v1.Repeat(row.Repeat), TimeZone: row.TimeZone, DueTime: store.Timestamp(row.DueAt), Running: row.Running,
		LastDueTime: store.Timestamp(row.LastDueAt), LastOutcome: v1.Outcome(row.LastOutcome), CreateTime: timestamppb.New(row.CreatedAt),
	}
	if !access.From(ctx).ReadOnly {
		opened, _ := st.Box.Open(row.ID, row.SealedArguments) // one that is damaged must still be listed, to be deleted
		shown.ArgumentsJson = string(opened)
	}
	shown.LastCause, err = store.Decode[v1.Cause](row.LastCause)
	return shown, err
}
