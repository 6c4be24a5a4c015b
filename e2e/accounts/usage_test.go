package accounts

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestDailyCapsOutlastARestartAndUsageComesAsCSV(t *testing.T) {
	t.Parallel()
	zone := fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) // where it is about noon
	xiaozhi := harness.Xiaozhi(t)
	bear, fox := xiaozhi.NewAgent(v1.Profile_PROFILE_CLOUD), xiaozhi.NewAgent(v1.Profile_PROFILE_CLOUD)
	app := harness.Serve(t, harness.Options{Config: harness.Object{
		"endpoints": harness.Object{
			"=小熊": harness.Object{"url": bear.URL(), "groups": []string{"toys"}, "dailyCap": 2, "timeZone": zone},
			"fox": harness.Object{"url": fox.URL(), "groups": []string{"toys"}},
		},
		"groups":     harness.Object{"toys": harness.Object{"servers": []string{"sample"}, "dailyCap": 3, "timeZone": zone}},
		"mcpServers": harness.Object{"sample": harness.Object{"url": harness.ServeHTTP(t, harness.MCPHandler(harness.NewMCPServer()))}},
	}})
	const hello = `{"text":"hello"}`
	harness.ExpectCall(t, bear, "echo", hello, "hello")
	harness.ExpectCall(t, bear, "echo", hello, "hello")
	harness.ExpectCall(t, bear, "echo", hello, "This agent may make 2 calls a day")

	if err := app.Stop(t); err != nil {
		t.Fatal(err)
	}
	app.Restart(t)
	harness.ExpectCall(t, bear, "echo", hello, "This agent may make 2 calls a day")
	harness.ExpectCall(t, fox, "echo", hello, "hello")
	harness.ExpectCall(t, fox, "echo", hello, "group may make 3 calls a day")

	download := func(query, token string) string {
		request := try(http.NewRequestWithContext(t.Context(), http.MethodGet, app.URL+"/api/v1/usage.csv?"+query, nil)).ok(t)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return fmt.Sprint(response.StatusCode, " ", string(try(io.ReadAll(response.Body)).ok(t)))
	}
	harness.Eventually(t, func() error {
		file := download("group=toys&per=day&timeZone="+strings.ReplaceAll(zone, "+", "%2B"), app.OperatorToken)
		if !strings.HasPrefix(file, "200 \uFEFFperiod,endpoint,calls,errors,deleted,id\r\n") || !strings.Contains(file, ",'=小熊,4,2,false,") || !strings.Contains(file, ",fox,2,1,false,") {
			return fmt.Errorf("the file is %s", file)
		}
		return nil
	})
	for want, got := range map[string]string{"401 ": download("", "no-key"), "400 ": download("by=toy", app.OperatorToken)} {
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want status %s", got, want)
		}
	}
}
