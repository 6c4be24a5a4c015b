package toolrunner

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// inFakeTime runs test with a service that is not running. Nothing in it reaches a server.
func inFakeTime(t *testing.T, test func(*testing.T, *Service)) {
	t.Parallel()
	b, err := bus.New(bus.Config{Conn: natstest.NewServer(t).Connect(t)})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		s, err := New(Config{Bus: b, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		test(t, s)
		s.closing.Wait()
	})
}

func revision(s *Service, n int64) *server {
	return &server{service: s, spec: &clusterv1.Spec{
		TenantId: "tenant", Revision: n, Server: &v1.Server{Id: "id", Kind: v1.ServerKind_SERVER_KIND_HTTP},
	}}
}

func hold(t *testing.T, s *server) *server {
	t.Helper()
	if _, err := s.acquire(""); err != nil {
		t.Fatal(err)
	}
	return s
}

func expectOpen(t *testing.T, s *Service, want int32, when string) {
	t.Helper()
	if got := s.openSources.Load(); got != want {
		t.Errorf("%s, %d sources are open; want %d", when, got, want)
	}
}

func TestOnlyCallsKeepASourceOpen(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		s.servers.putWatched(revision(s, 1))
		known := s.servers.get("id")
		hold(t, known).releaseAfterDiscovery(healthGood)
		expectOpen(t, s, 1, "after the first discovery")

		time.Sleep(idleTimeout - time.Minute)
		hold(t, known).releaseAfterCall(healthGood)
		time.Sleep(idleTimeout - time.Minute)
		hold(t, known).releaseAfterDiscovery(healthGood)
		s.servers.closeIdle()
		expectOpen(t, s, 1, "soon after a call")

		time.Sleep(time.Minute)
		s.servers.closeIdle()
		expectOpen(t, s, 0, "when idle")
		hold(t, known).releaseAfterDiscovery(healthGood)
		expectOpen(t, s, 0, "after discovering an idle server")

		hold(t, known)
		time.Sleep(2 * idleTimeout)
		s.servers.closeIdle()
		expectOpen(t, s, 1, "during a long call")
	})
}

func TestOnlyItsOwnersChildOutlastsIdleness(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		for id, subscription := range map[string]bool{"own": false, "subscribed": true} {
			child := revision(s, 1)
			child.spec.Server, child.spec.Trusted, child.spec.Subscription = &v1.Server{Id: id, Kind: v1.ServerKind_SERVER_KIND_STDIO}, true, subscription
			s.servers.putWatched(child)
			hold(t, child).releaseAfterCall(healthUnknown)
		}
		time.Sleep(2 * idleTimeout)
		s.servers.closeIdle()
		if expectOpen(t, s, 1, "when idle"); s.servers.get("own").source == nil {
			t.Error("the owner's child was closed")
		}
	})
}

func TestANewRevisionWaitsForRunningCalls(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		s.servers.putWatched(revision(s, 1))
		old := hold(t, s.servers.get("id"))
		if s.servers.putWatched(revision(s, 1)); s.servers.get("id") != old {
			t.Error("a new snapshot replaced an unchanged server")
		}
		fetched := s.servers.putFetched(revision(s, 2))
		if s.servers.putFetched(revision(s, 1)) != fetched || fetched == old {
			t.Error("fetches did not settle on the newest revision")
		}
		expectOpen(t, s, 1, "while the old revision has a call")
		old.releaseAfterCall(healthGood)
		expectOpen(t, s, 0, "after it")
	})
}

func TestAFetchedSpecLapsesUnlessTheWatchConfirmsIt(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		hold(t, s.servers.putFetched(revision(s, 1))).releaseAfterDiscovery(healthGood)
		time.Sleep(confirmTimeout + time.Second)
		if s.servers.closeIdle(); s.servers.get("id") != nil {
			t.Error("a server that may have been deleted is still served")
		}
		expectOpen(t, s, 0, "after it lapsed")

		fetched := s.servers.putFetched(revision(s, 1))
		s.servers.putWatched(revision(s, 1))
		time.Sleep(time.Hour)
		if s.servers.get("id") != fetched {
			t.Error("a confirmed server lapsed")
		}
	})
}

func TestAFlappingServerIsDiscoveredAtALimitedPace(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		flapping := revision(s, 1)
		hold(t, flapping).releaseAfterDiscovery(healthGood)
		notices := map[*time.Timer]bool{}
		for range 6000 {
			flapping.markStale()
			flapping.mu.Lock()
			notices[flapping.reminder] = true
			flapping.mu.Unlock()
			time.Sleep(10 * time.Millisecond)
		}
		if got, want := len(notices), staleBurst+int(time.Minute/staleInterval); got < want-1 || got > want+1 {
			t.Errorf("%d notices in a minute, want about %d", got, want)
		}
		flapping.retire()
	})
}

func TestCallsThatMustNotRun(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		command := revision(s, 1)
		command.spec.Server.Kind, command.spec.Server.Stdio = v1.ServerKind_SERVER_KIND_STDIO, &v1.StdioSource{Command: "true"}
		s.servers.putWatched(command)
		for tenant, want := range map[string]string{"tenant": stdioForbidden.Code, "another": serverGone.Code} {
			if reply := s.handle(context.Background(), bus.Call{TenantID: tenant, ServerID: "id"}); reply.Cause.GetCode() != want || reply.MayHaveRun {
				t.Errorf("a call from %s got %+v, want %s", tenant, reply, want)
			}
		}
	})
}
