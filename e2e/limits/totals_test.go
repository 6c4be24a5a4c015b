package limits_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Each trusted tenant gets half of what the others have left of the bucket.
func TestTicketsOfTrustedTenantsAndInAll(t *testing.T) {
	onlyIfHeavy(t)
	b := startBridge(t, 3072*mib)
	arguments := fmt.Sprintf(`{"size":%d}`, mib-5*kib)
	for _, want := range []struct{ least, most int }{{218, 226}, {108, 114}, {52, 58}} {
		agent := b.addAgents(t, b.addTenant(t, true), b.server, 1)[0]
		kept := 0
		for kept <= want.most && strings.Contains(harness.ExpectCall(t, agent, "text", arguments, "is cut here").Text, "ticket=") {
			kept++
		}
		if t.Logf("%d results were kept", kept); kept < want.least || kept > want.most {
			t.Errorf("want %v", want)
		}
		for range 100 {
			harness.ExpectCall(t, agent, "text", arguments, "because it is too long")
		}
	}
	b.expectUnharmed(t)
}

func TestDiscoveriesOfAllTenants(t *testing.T) {
	onlyIfHeavy(t)
	const tenants, each = 16, 256
	b := startBridge(t, 1536*mib)
	upstream := startServer(t)
	var begun atomic.Int64
	// Its pages go on until it is released, and each comes within a page's time.
	url := upstream.listing(func(method string, number int) string {
		if method != "tools/list" {
			return "{}"
		} else if number == 0 {
			begun.Add(1)
		}
		if pause(upstream.released, 15) {
			return paged(forever, 1, 0)(method, number)
		}
		return page("")
	})
	expectRefusal := func(user *harness.User) {
		t.Helper()
		for range 50 {
			if _, err := discover(t, user.Conn, &v1.Server{Url: b.server.url}); cause.Of(err).GetCode() != "discovery_busy" {
				t.Fatalf("with %d discoveries running, one more got %v", begun.Load(), err)
			}
		}
	}
	stranger := b.addTenant(t, false)
	var running sync.WaitGroup
	defer running.Wait()
	defer upstream.release()
	for i := range int64(tenants) {
		user := b.addTenant(t, false)
		for range each {
			running.Go(func() {
				if _, err := discover(t, user.Conn, &v1.Server{Url: url}); err != nil {
					t.Error(err)
				}
			})
		}
		harness.Eventually(t, func() error {
			if count := begun.Load(); count < (i+1)*each {
				return fmt.Errorf("%d discoveries have begun", count)
			}
			return nil
		})
		expectRefusal(user)
	}
	expectRefusal(stranger)
	upstream.release()
	running.Wait()
	if _, err := discover(t, stranger.Conn, &v1.Server{Url: b.server.url}); err != nil {
		t.Error(err)
	}
	b.expectUnharmed(t)
}
