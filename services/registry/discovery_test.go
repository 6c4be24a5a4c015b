package registry_test

import (
	"errors"
	"fmt"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

var brokenStatus = &v1.ServerStatus{Health: failing, Cause: &v1.Cause{Code: "broken", Message: "It broke."}, StderrTail: "stack trace"}

func TestDiscoveryRecoversByItself(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	id := addServer(t, ann, remote("notes")).GetId()
	bindAll(t, ann, addEndpoint(t, ann, "kitchen", "").GetId(), id)
	same(t, "cause", awaitHealth(t, ann, id, failing).GetStatus().GetCause().GetCode(), "no_runner")
	same(t, "first discovery has ended", watchRoutes(t, r).catalogs[id].GetDiscovered(), true)
	try(ann.CallTool(t.Context(), &v1.CallToolRequest{ServerId: id, Tool: "read"})).fails(t, "no_runner")

	runner := startRunner(t, r, "read")
	awaitHealth(t, ann, id, healthy)

	runner.script(brokenStatus)
	stale := r.Bus(t).StaleServerOutbox()
	registrytest.Run(t, stale.Run)
	stale.Add("not an id")
	stale.Add(id)
	status := awaitHealth(t, ann, id, failing).GetStatus()
	same(t, "tools kept while it fails", status.GetToolCount(), 1)
	same(t, "standard error", status.GetStderrTail(), "stack trace")
	reader := r.WithKey(t, ann, &v1.CreateKeyRequest{Name: "dashboard", ReadOnly: true})
	same(t, "for a read-only key", awaitHealth(t, reader, id, failing).GetStatus().GetStderrTail(), "")
	same(t, "troubled", names(try(ann.GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t).GetTroubledServers()), "notes")

	runner.script(nil, tool("read", "Does read"))
	same(t, "cause after recovery", awaitHealth(t, ann, id, healthy).GetStatus().GetCause(), nil)
}

func TestOnlyACallOrAnEditClearsWhatACallFound(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	id := awaitHealth(t, ann, addServer(t, ann, handDefined("key")).GetId(), healthy).GetId()
	specs := clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken))
	causeAfter := func(failure *v1.Cause) string {
		try(specs.ReportReach(ctx, &clusterv1.ReportReachRequest{ServerId: id, Revision: specOf(t, r, id).ok(t).GetRevision(), Failure: failure})).ok(t)
		return try(ann.SyncServer(ctx, &v1.SyncServerRequest{Id: id})).ok(t).GetStatus().GetCause().GetCode()
	}
	same(t, "after a failure and a sync", causeAfter(brokenStatus.GetCause()), "calls_cannot_connect")
	same(t, "after a success", causeAfter(nil), "")
	causeAfter(brokenStatus.GetCause())
	try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Url: "https://lamps.test/v2"}})).ok(t)
	awaitHealth(t, ann, id, healthy)
}

func TestSyncReportsDrift(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner := startRunner(t, r, "keep", "alter", "drop")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	id := awaitHealth(t, ann, addServer(t, ann, remote("notes")).GetId(), healthy).GetId()
	listed := func(search string) string {
		return names(try(ann.ListTools(ctx, &v1.ListToolsRequest{ServerId: id, Search: search})).ok(t).GetTools())
	}

	runner.script(nil, tool("drop", "Does drop"), tool("alter", "Does alter"), tool("keep", "Does keep"))
	same(t, "change time", try(ann.SyncServer(ctx, &v1.SyncServerRequest{Id: id})).ok(t).GetStatus().GetLastChangeTime(), nil)
	same(t, "tools after a mere reordering", listed(""), "keep alter drop")

	runner.script(nil, tool("keep", "Does keep"), tool("alter", "Now\x00 Different"), tool("new", ""), tool("new", "repeated"))
	report := try(ann.SyncServers(ctx, &v1.SyncServersRequest{})).ok(t).GetReports()[0]
	same(t, "report", [][]string{report.GetAdded(), report.GetChanged(), report.GetRemoved()}, [][]string{{"new"}, {"alter"}, {"drop"}})
	same(t, "search", listed("now different"), "alter")
	for _, omit := range []bool{false, true} {
		advice := try(ann.ListTools(ctx, &v1.ListToolsRequest{ServerId: id, OmitAdvice: omit})).ok(t).GetAdvice()
		same(t, "advice is left out", len(advice) == 0, omit)
	}
	var changes []string
	for _, change := range try(ann.ListToolChanges(ctx, &v1.ListToolChangesRequest{ServerId: id})).ok(t).GetChanges() {
		changes = append(changes, change.GetBefore().GetName()+">"+change.GetAfter().GetName())
	}
	same(t, "changes", changes, []string{"drop>", "alter>alter", ">new"})

	// A report on settings that have since changed is dropped.
	specs := clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken))
	late := &clusterv1.ReportDiscoveryRequest{ServerId: id, Revision: specOf(t, r, id).ok(t).GetRevision() - 1, Status: &v1.ServerStatus{Health: healthy}}
	try(specs.ReportDiscovery(ctx, late)).ok(t)
	same(t, "tools after a late report", listed(""), "keep alter new")
}

func TestMuteServersDelayNoOtherAndReplicasShareJobs(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	r.Replica(t)
	runner := startRunner(t, r, "read")
	ann, config := r.AddTenant(t, "ann@example.com"), &v1.Config{}
	for i := range 100 { // more than both replicas start at once
		config.Servers = append(config.Servers, &v1.ConfigServer{Server: remote(fmt.Sprint("mute", i))})
	}
	try(ann.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Config{Config: config}})).ok(t)
	awaitHealth(t, ann, addServer(t, ann, remote("prompt")).GetId(), healthy)
	same(t, "jobs for the prompt server", runner.jobsFor("prompt"), 1)

	// An edit does not wait for the job that hangs on the old settings.
	stuck := try(ann.ListServers(t.Context(), &v1.ListServersRequest{PageSize: 1})).ok(t).GetServers()[0]
	registrytest.Eventually(t, func() error {
		if runner.jobsFor(stuck.GetName()) == 0 {
			return errors.New("its job has not started")
		}
		return nil
	})
	try(ann.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: &v1.Server{Id: stuck.GetId(), Name: "fixed", Url: "https://fixed.test"}})).ok(t)
	awaitHealth(t, ann, stuck.GetId(), healthy)
}

func TestTestServerSavesNothing(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner := startRunner(t, r, "read")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	tested := try(ann.TestServer(ctx, &v1.TestServerRequest{Server: &v1.Server{Url: "https://new.test", Enabled: new(false)}})).ok(t)
	same(t, "tools", names(tested.GetTools()), "read")

	stored := awaitHealth(t, ann, addServer(t, ann, remote("notes")).GetId(), healthy)
	runner.script(brokenStatus)
	edit := &v1.TestServerRequest{Server: &v1.Server{Id: stored.GetId(), Url: "https://other.test"}, UpdateMask: paths("url")}
	same(t, "cause", try(ann.TestServer(ctx, edit)).ok(t).GetStatus().GetCause(), brokenStatus.GetCause())
	same(t, "stored server", try(ann.GetServer(ctx, &v1.GetServerRequest{Id: stored.GetId()})).ok(t), stored)

	var rows int
	try(0, r.DB.QueryRow(ctx, "SELECT count(*) FROM servers").Scan(&rows)).ok(t)
	same(t, "server rows", rows, 1)
}

func TestOnlyAdminsUseCommandsAndPools(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	own := addServer(t, ann, remote("notes")).GetId()
	for code, server := range map[string]*v1.Server{
		"stdio_for_admins": {Name: "s", Kind: v1.ServerKind_SERVER_KIND_STDIO, Stdio: &v1.StdioSource{Command: "/opt/bin/notes"}},
		"pool_for_admins":  {Name: "s", Url: "https://notes.test", Pool: "home"},
	} {
		addServer(t, r.Operator(t), server)
		try(ann.CreateServer(ctx, &v1.CreateServerRequest{Server: server})).fails(t, code)
		try(ann.TestServer(ctx, &v1.TestServerRequest{Server: server})).fails(t, code)
		config := &v1.ImportConfigRequest_Config{Config: &v1.Config{Servers: []*v1.ConfigServer{{Server: server}}}}
		same(t, "import", try(ann.ImportConfig(ctx, &v1.ImportConfigRequest{Source: config})).ok(t).GetEntries()[0].GetCause().GetCode(), code)
		server.Id = own
		try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: server})).fails(t, code)
		try(ann.TestServer(ctx, &v1.TestServerRequest{Server: server})).fails(t, code)
	}
}

func TestDraftsOfARegistryThatDiedAreSwept(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	for _, name := range []string{"abandoned", "running", "saved"} {
		addServer(t, r.Operator(t), remote(name))
	}
	r.Exec(t, "UPDATE servers SET draft = name <> 'saved', created_at = CASE name WHEN 'running' THEN now() ELSE now() - interval '1 day' END")
	r.Replica(t)
	registrytest.Eventually(t, func() error {
		var left string
		try(0, r.DB.QueryRow(t.Context(), "SELECT string_agg(name, ' ' ORDER BY name) FROM servers").Scan(&left)).ok(t)
		if left != "running saved" {
			return fmt.Errorf("the servers are %q", left)
		}
		return nil
	})
}
