package toolrunner

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
)

// commandUsing returns a known server whose one argument is a form. No test here starts it.
func commandUsing(s *Service, name string, revision int64) *server {
	known := s.newServer(&clusterv1.Spec{TenantId: "tenant", Trusted: true, Revision: revision, Server: &v1.Server{
		Id: "id", Kind: v1.ServerKind_SERVER_KIND_STDIO, Stdio: &v1.StdioSource{Command: "unused", Args: []string{"${" + name + "}"}},
	}})
	s.servers.putWatched(known)
	return known
}

func useSession(t *testing.T, of *server, endpointID string) *session {
	t.Helper()
	own, err := of.service.sessions.acquire(t.Context(), of, endpointID)
	if err != nil {
		t.Fatal(err)
	}
	return own
}

func expectRefusal(t *testing.T, of *server, endpointID string, want *cause.Kind) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := of.service.sessions.acquire(ctx, of, endpointID); !want.Is(err) {
		t.Fatalf("the session of %q: %v, want %s", endpointID, err, want.Code)
	}
}

func TestTheLongestUnusedIdleSessionMakesWay(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		s.sessions.maxChildren = 3
		known := commandUsing(s, variable.ID, 1)
		busy := useSession(t, known, "busy")
		for _, id := range []string{"a", "b", "a"} {
			s.sessions.release(useSession(t, known, id))
		}
		c := useSession(t, known, "c")
		for id, want := range map[string]bool{"busy": true, "a": true, "b": false, "c": true} {
			if open, _ := (placement{s}).Standing(bus.Session{ServerID: "id", EndpointID: id}); open != want {
				t.Errorf("%s is open: %t", id, open)
			}
		}
		a := useSession(t, known, "a")
		expectRefusal(t, known, "d", bus.Busy)

		s.sessions.release(a)
		s.sessions.release(c)
		time.Sleep(idleTimeout)
		s.sessions.closeIdle()
		expectOpen(t, s, 1, "when all but one are idle")
		s.sessions.release(busy)
		s.servers.remove("id")
		expectOpen(t, s, 0, "once the server has gone")
	})
}

func TestASessionFollowsItsEndpointsValues(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		const name = variable.Secrets + "token"
		send := func(whole bool, values map[string]string) {
			s.putValues(&clusterv1.ServerValues{
				ServerId: "id", Revision: 1, First: whole, Last: whole, Endpoints: []*clusterv1.SessionValues{{EndpointId: "a", Values: values}},
			})
		}
		known := commandUsing(s, name, 1)
		time.AfterFunc(valuesWait/2, func() { send(true, map[string]string{name: "the first secret"}) })
		first := useSession(t, known, "a")
		s.sessions.release(first)
		if got := first.masker.Result([]byte(`"it is the first secret"`)); string(got) != `"it is ***"` {
			t.Errorf("a result shows %s", got)
		}
		expectRefusal(t, known, "b", variable.Missing)
		expectRefusal(t, known, "", needsEndpoint)
		expectRefusal(t, known, "..", needsEndpoint)

		send(true, map[string]string{name: "the first secret"})
		expectOpen(t, s, 1, "after a snapshot that changes nothing")
		send(false, map[string]string{name: "the second secret"})
		expectOpen(t, s, 0, "after a change")
		s.sessions.release(useSession(t, known, "a"))
		send(false, nil)
		expectOpen(t, s, 0, "once the endpoint is unbound")
		expectRefusal(t, known, "a", variable.Missing)

		send(false, map[string]string{name: "the third secret"})
		expectRefusal(t, commandUsing(s, name, 2), "a", variable.Missing)
	})
}

// firstClaim grants one claim, as often as it is made.
type firstClaim struct {
	clusterv1.SpecServiceClient
	claim string
}

func (f *firstClaim) ClaimFolders(_ context.Context, req *clusterv1.ClaimFoldersRequest, _ ...grpc.CallOption) (*clusterv1.ClaimFoldersResponse, error) {
	if f.claim == "" {
		f.claim = req.GetClaim()
	}
	return &clusterv1.ClaimFoldersResponse{Granted: f.claim == req.GetClaim()}, nil
}

func TestAFolderIsNeverMadeTwiceOrSharedByTwoChildren(t *testing.T) {
	root := filepath.Join(t.TempDir(), "folders")
	inFakeTime(t, func(t *testing.T, s *Service) {
		s.specs = &firstClaim{}
		known := commandUsing(s, variable.Dir, 1)
		expectRefusal(t, known, "a", noFoldersDir)
		s.folders.root = root
		old := useSession(t, known, "a")

		known = commandUsing(s, variable.Dir, 2)
		expectRefusal(t, known, "a", bus.Busy)
		s.sessions.release(old)
		s.sessions.release(useSession(t, known, "a"))
		s.sessions.endIf(func(*session) bool { return true })
		synctest.Wait()

		own := filepath.Join(root, "id", "a")
		if err := os.Remove(own); err != nil {
			t.Fatal(err)
		}
		expectRefusal(t, known, "a", folderLost)
		s.sessions.release(useSession(t, known, "newcomer"))
		if err := os.Mkdir(own, 0o700); err != nil {
			t.Fatal(err)
		}
		s.sessions.release(useSession(t, known, "a"))
		s.sessions.endIf(func(*session) bool { return true })
		synctest.Wait()

		if err := os.RemoveAll(root); err != nil {
			t.Fatal(err)
		}
		expectRefusal(t, known, "a", foldersElsewhere)
	})
}
