package toolrunner

import (
	"fmt"
	"testing"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/variable"
)

func TestAPreparedSessionDisplacesNoneThatWasCalled(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		s.sessions.maxChildren = 2
		known := commandUsing(s, variable.ID, 1)
		expect := func(when, want string) {
			t.Helper()
			var open string
			for _, id := range []string{"a", "b", "c", "d"} {
				if s.sessions.get(bus.Session{ServerID: "id", EndpointID: id}) != nil {
					open += id
				}
			}
			if open != want {
				t.Errorf("%s, the sessions are %q; want %q", when, open, want)
			}
		}
		s.sessions.release(useSession(t, known, "a"))
		s.prepare(t.Context(), "id", "b")
		s.prepare(t.Context(), "id", "c")
		expect("at the cap", "ab")
		s.sessions.release(useSession(t, known, "d"))
		expect("after another's call", "ad")

		s.sessions.maxChildren = 4
		s.prepare(t.Context(), "id", "b")
		s.prepare(t.Context(), "id", "c")
		s.sessions.release(useSession(t, known, "c"))
		time.Sleep(preparedTimeout)
		s.sessions.closeIdle()
		expect("after the conversation", "acd")
		s.servers.remove("id")
	})
}

func TestChildrenStartAheadAtALimitedPace(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		commandUsing(s, variable.ID, 1)
		for i := range 1000 {
			s.prepare(t.Context(), "id", fmt.Sprint(i))
		}
		expectOpen(t, s, childrenAheadBurst, "after many conversations at once")
		s.servers.remove("id")
	})
}

func TestProbesKeepASourceOpen(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		s.servers.putWatched(revision(s, 1)) // which has no URL
		hold(t, s.servers.get("id")).releaseAfterDiscovery(healthGood)
		for range 4 {
			time.Sleep(idleTimeout / 2)
			s.probe(t.Context(), "id")
			s.servers.closeIdle()
		}
		expectOpen(t, s, 1, "while it is probed")
		s.servers.remove("id")
	})
}
