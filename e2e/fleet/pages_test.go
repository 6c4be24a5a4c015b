package fleet_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"time"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// timePages times console pages and commands while the calls go on.
func (f *fleet) timePages() {
	f.startCalls()
	site, browser := f.roles["api"][0].WaitReady(f).URL, &http.Client{Jar: must(cookiejar.New(nil)), Timeout: harness.Patience}
	signedIn, err := browser.PostForm(site+"/sign-in", url.Values{"email": {ownerEmail}, "password": {harness.Password}})
	if err != nil {
		f.Fatal(err)
	}
	signedIn.Body.Close()
	listed := must(v1.NewEndpointServiceClient(f.cluster.Operator).ListEndpoints(harness.Context(f), &v1.ListEndpointsRequest{PageSize: 1}))
	ids := strings.NewReplacer("ENDPOINT", listed.GetEndpoints()[0].GetId(), "GROUP", f.groupID, "SERVER", f.serverID)

	for _, page := range []string{
		"/", "/endpoints", "/endpoints?q=toy-4321", "/endpoints/ENDPOINT", "/endpoints/ENDPOINT/tools", "/groups", "/groups/GROUP",
		"/groups/GROUP/endpoints", "/servers", "/servers/SERVER", "/calls", "/usage", "/admin/cluster",
	} {
		f.time(page, func() error { return get(browser, site+ids.Replace(page), io.Discard) })
	}
	for _, command := range []string{"status", "usage --by group"} {
		f.time("queqiao "+command, func() error {
			args := append(strings.Fields(command), "--registry", f.cluster.GRPCAddress, "--token", f.cluster.OperatorToken)
			if output, err := harness.Command(f, args...).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
	}
	f.tally("pages", never)
}

func (f *fleet) time(what string, do func() error) {
	var times []time.Duration
	for range f.repeats {
		start := time.Now()
		if err := do(); err != nil {
			f.Fatalf("%s: %v", what, err)
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	f.report("pages: %-26s median %4d ms, longest %4d ms", what, times[len(times)/2].Milliseconds(), times[len(times)-1].Milliseconds())
}

// get fails on a redirect too, which would be to the page for signing in.
func get(client *http.Client, address string, body io.Writer) error {
	response, err := client.Get(address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.Request.URL.String() != address {
		return fmt.Errorf("%s from %s", response.Status, response.Request.URL)
	}
	_, err = io.Copy(body, response.Body)
	return err
}
