package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/statelog"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

// maxReportBytes leaves room for a catalog in a message to a gateway.
const maxReportBytes = rpc.MaxMessageBytes / 2

// A new server's tools wait for an older one's until that is turnWait old, which is less than
// a gateway waits before it dials without them.
const turnWait = 4 * time.Second

var (
	catalogTooLarge = &cause.Kind{
		Code: "catalog_too_large",
		EN:   "The server's tool definitions are larger than %d MiB in all.",
		ZH:   "该服务的工具定义总计超过了 %d MiB。",
	}
	// callsCannotConnect is stored on a call's word, so only a call or an edit takes it back.
	callsCannotConnect = &cause.Kind{
		Code: "calls_cannot_connect",
		EN:   "The last call could not connect to the API. %s This status changes with the next call that gets through.",
		ZH:   "最近一次调用未能连接到该接口。%s 下一次调用连接成功后，此状态会自动更新。",
	}
	publishersFault = &cause.Kind{
		Code: "listing_failing",
		EN:   "This marketplace server is not working at present. Only its publisher can fix it.",
		ZH:   "此市场服务目前无法使用，只有其发布者能够修复。",
	}
)

func (s *SpecService) ReportDiscovery(ctx context.Context, req *clusterv1.ReportDiscoveryRequest) (*clusterv1.ReportDiscoveryResponse, error) {
	if proto.Size(req) > maxReportBytes {
		req.Status, req.Tools = failing(catalogTooLarge.New(maxReportBytes>>20).Cause), nil
	}
	if len(req.GetTools()) > 0 {
		s.awaitOlderServers(ctx, req.GetServerId())
	}
	return &clusterv1.ReportDiscoveryResponse{}, s.Discovery.record(ctx, req)
}

// ReportReach writes only when a server's health changes. A failure that discovery found stands.
func (s *SpecService) ReportReach(ctx context.Context, req *clusterv1.ReportReachRequest) (*clusterv1.ReportReachResponse, error) {
	id, reached := req.GetServerId(), req.GetFailure() == nil
	changes := func(health int32, why []byte) bool {
		if reached {
			return unreached(why) != nil
		}
		return health == int32(v1.ServerHealth_SERVER_HEALTH_HEALTHY) || health == int32(v1.ServerHealth_SERVER_HEALTH_DISCOVERING)
	}
	if stored, err := s.Store.ServerHealth(ctx, id); err != nil || !changes(stored.Health, stored.Cause) {
		return &clusterv1.ReportReachResponse{}, err
	}
	return &clusterv1.ReportReachResponse{}, s.Discovery.update(ctx, id, req.GetRevision(),
		func(tx *store.Store, before db.LockDiscoveredRow, _ v1.CredentialSharing) (*v1.ServerStatus, error) {
			if !changes(before.Health, before.Cause) {
				return nil, nil
			}
			status := &v1.ServerStatus{Health: v1.ServerHealth_SERVER_HEALTH_HEALTHY}
			if !reached {
				status = failing(callsCannotConnect.New(cause.Wrap(req.GetFailure())).Cause)
			} else if err := tx.HastenServers(ctx, minGap.Seconds(), []string{id}); err != nil { // brings back any warning
				return nil, err
			}
			status.ToolCount = before.ToolCount
			return status, setStatus(ctx, tx, id, status)
		})
}

// unreached returns a stored cause if it is callsCannotConnect, and otherwise nil.
func unreached(stored []byte) *v1.Cause {
	if why, err := store.Decode[v1.Cause](stored); err == nil && why.GetCode() == callsCannotConnect.Code {
		return why
	}
	return nil
}

// awaitOlderServers lets servers that were added together, as a config file's are, get their names
// in that order and not by which answers first. A failure here shows again when the report is stored.
func (s *SpecService) awaitOlderServers(ctx context.Context, id string) {
	var watch *feed.Watch // opened only once there is an older server, which is rare
	for ctx.Err() == nil {
		older, err := s.Store.OlderUndiscoveredServer(ctx, turnWait.Seconds(), id)
		if err != nil {
			return
		}
		if watch == nil {
			if watch, err = s.Feed.Watch(ctx, "", feed.Server); err != nil {
				return
			}
			defer watch.Close()
			continue // it may have been discovered before the watch began
		}
		turn, cancel := context.WithTimeout(ctx, time.Duration(older.SecondsLeft*float64(time.Second)))
		err = watch.Await(turn, feed.Server, older.ID)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return
		}
	}
}

func failing(why *v1.Cause) *v1.ServerStatus {
	return &v1.ServerStatus{Health: v1.ServerHealth_SERVER_HEALTH_FAILING, Cause: why}
}

// record stores a discovery's outcome.
func (s *Scheduler) record(ctx context.Context, report *clusterv1.ReportDiscoveryRequest) error {
	found := tools.NewList(report.GetTools())
	return s.update(ctx, report.GetServerId(), report.GetRevision(),
		func(tx *store.Store, before db.LockDiscoveredRow, sharing v1.CredentialSharing) (*v1.ServerStatus, error) {
			status := forOwner(report.GetStatus(), before.ListingID != nil, sharing)
			return status, s.write(ctx, tx, report.GetServerId(), found, before, status)
		})
}

// update runs write on a locked server, unless that has changed or gone, and logs any news in the status that it returns.
func (s *Scheduler) update(ctx context.Context, id string, revision int64,
	write func(*store.Store, db.LockDiscoveredRow, v1.CredentialSharing) (*v1.ServerStatus, error),
) error {
	var before db.LockDiscoveredRow
	var now *v1.ServerStatus
	tenantID, err := s.store.ServerTenant(ctx, id)
	if store.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	// Reports need the locks that their tenant's edits hold. In a line of their own, they delay no edit.
	ctx = store.WithShare(ctx, "discoveries of "+tenantID)
	err = s.store.Tx(ctx, func(tx *store.Store) (err error) {
		now = nil
		if before, err = tx.LockDiscovered(ctx, id); err != nil {
			return err
		}
		source, err := tx.DiscoveredSource(ctx, id)
		if err != nil || source.Revision != revision {
			return err
		}
		now, err = write(tx, before, v1.CredentialSharing(source.Sharing))
		return err
	})
	if store.IsMissing(err) {
		return nil
	}
	if err == nil && now != nil && !before.Draft && isNews(before, now) {
		statelog.Server(s.log, statelog.Subject{TenantID: before.TenantID, ID: id, Name: before.Name}, now)
	}
	return err
}

// forOwner returns a reported status as the server's tenant may see it. A subscriber learns
// no standard error, and a cause only where its own credentials may be at fault.
func forOwner(reported *v1.ServerStatus, subscription bool, sharing v1.CredentialSharing) *v1.ServerStatus {
	status := &v1.ServerStatus{Health: reported.GetHealth(), Cause: reported.GetCause(), ProtocolVersion: reported.GetProtocolVersion()}
	switch {
	case !subscription:
		status.StderrTail = reported.GetStderrTail()
	case status.Health == v1.ServerHealth_SERVER_HEALTH_HEALTHY:
		status.Cause = nil
	case sharing == v1.CredentialSharing_CREDENTIAL_SHARING_SHARED:
		return failing(publishersFault.New().Cause)
	}
	return status
}

// write sets status.ToolCount, and makes status a failure if the tools are over the tenant's budget.
// A failure keeps the stored tools, but ends the wait for the first list.
func (s *Scheduler) write(ctx context.Context, tx *store.Store, id string, found tools.List, before db.LockDiscoveredRow, status *v1.ServerStatus) error {
	first := before.ToolsRevision == 0
	healthy := status.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY
	status.ToolCount = before.ToolCount
	if healthy {
		switch gained, err := tools.Replace(ctx, tx, before.TenantID, id, found, first); {
		case store.OverBudget.Is(err):
			healthy, status.Health, status.Cause = false, v1.ServerHealth_SERVER_HEALTH_FAILING, cause.Of(err)
		case err != nil:
			return err
		default:
			status.ToolCount = int32(len(found.Tools()))
			if !before.Draft {
				if err := s.nameTools(ctx, tx, before.TenantID, id, gained); err != nil {
					return err
				}
			}
		}
	}
	if healthy && before.ListingID == nil {
		defaults, err := tools.Defaults(ctx, tx, id)
		if err != nil {
			return err
		}
		status.Cause = cmp.Or(toolset.CheckDefaults(defaults[id], before.Name, found.Tools()), status.GetCause())
	}
	if first && !healthy {
		if err := tx.NoteNewTools(ctx, 0, false, id); err != nil {
			return err
		}
	}
	if why := unreached(before.Cause); healthy && why != nil {
		status.Health, status.Cause = v1.ServerHealth_SERVER_HEALTH_FAILING, why
	}
	return setStatus(ctx, tx, id, status)
}

func setStatus(ctx context.Context, tx *store.Store, id string, status *v1.ServerStatus) error {
	why, err := store.Encode(status.GetCause())
	if err != nil {
		return err
	}
	return tx.SetServerStatus(ctx, db.SetServerStatusParams{
		ID: id, Health: int32(status.GetHealth()), Healthy: status.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY, Cause: why,
		SealedStderr: tx.Box.Seal(id, []byte(status.GetStderrTail())), ProtocolVersion: store.Text(status.GetProtocolVersion()),
	})
}

func isNews(before db.LockDiscoveredRow, now *v1.ServerStatus) bool {
	was, err := store.Decode[v1.Cause](before.Cause)
	// A failure's words may differ at each try, but a healthy server's warning changes for a reason.
	reworded := now.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY && was.GetMessage() != now.GetCause().GetMessage()
	return err != nil || reworded || was.GetCode() != now.GetCause().GetCode() ||
		before.Health != int32(now.GetHealth()) || before.ToolCount != now.GetToolCount()
}
