package cli_test

import (
	"net/http"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

// guardedEcho returns the URL of an MCP server that wants the token "open-sesame".
func guardedEcho(t *testing.T) string {
	handler := harness.MCPHandler(harness.NewMCPServer())
	return harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer open-sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

func TestFromNothingToAnAgentsCall(t *testing.T) {
	t.Parallel()
	sh, agent := local(t, harness.Serve(t, harness.Options{})), harness.Xiaozhi(t).NewAgent(simulator.Generic)
	watch := harness.Start(t, sh.command("watch"))

	sh.piping(agent.URL()+"\r\n").prints(`Name: +厨房`, "endpoint add 厨房 --url - --deadline 9s")
	sh.prints(`Health: +healthy\nTools: +1`, "server add Notes --auth bearer --url "+guardedEcho(t), "--secret=@"+writeFile(t, "open-sesame\n"))
	sh.prints(`1 created`, "binding add notes 厨房")
	sh.prints(`echo +remember +user="ann"`, "binding shape notes 厨房 echo --name remember --pin user=ann")
	sh.fails("--replace", "binding add notes --all-endpoints")
	if _, err := agent.WaitForTool(harness.Context(t), "remember"); err != nil {
		t.Fatal(err)
	}
	if result, err := agent.Call(harness.Context(t), "remember", `{"user":"bob"}`); result.Text != `{"user":"ann"}` {
		t.Errorf("the agent got %+v, %v", result, err)
	}
	sh.prints(`^\{"n":9007199254740993,"zip":"012"\}$`, "call echo n:=9007199254740993 zip=012 --server notes")
	sh.piping(`{"a": 1}`).prints(`"user":"ann"`, "call remember - --endpoint 厨房")
	sh.prints(`remember +echo`, "endpoint tools 厨房")
	sh.comesToPrint(`厨房 +Notes +echo \(remember\) +ok`, "history list --endpoint 厨房 --outcome ok --since 7d")
	sh.comesToPrint(`Notes +3 +0`, "history stats --by server")
	sh.comesToPrint(`1 of 1 endpoints connected`, "status")

	sh.prints(`Deadline: +9s\nSearch tools: +yes`, "endpoint update 厨房 --search-tools")
	sh.prints(`Paused: +yes`, "binding disable notes 厨房")
	sh.prints(`Tools: +none`, "binding update notes 厨房 --tools=")
	sh.prints(`Auth: +bearer\nHeaders: +X-Room`, "server update notes --header", "x-room: 1")
	sh.prints(`State: +disabled`, "endpoint disable 厨房")
	watch.WaitOutput(t, `endpoint 厨房: disabled`)
	sh.prints(`Deleted`, "server delete notes")
	watch.WaitOutput(t, `server Notes: deleted`)
}

func TestAdministration(t *testing.T) {
	t.Parallel()
	sh := local(t, harness.Serve(t, harness.Options{}))
	sh.prints(`^http://\S+/welcome\?token=\S+$`, "user recover")
	sh.prints(`^http://\S+/welcome\?token=\S+$`, "user invite ann@example.com")
	sh.prints(`registry`, "node list")

	sh.prints(`home-assistant`, "template list")
	sh.prints(`Health: +healthy`, "template use modelscope token=open-sesame --name hosted url="+guardedEcho(t))
	sh.prints(`Credentials: +per subscriber`, "market publish hosted --credentials per-subscriber")
	sh.prints(`(?s)--auth: +bearer.*echo`, "market get hosted")
	sh.prints(`Unpublished`, "market unpublish hosted")
	sh.prints(`PublishServer`, "user audit --search publish")

	sh.prints(``, "server add attic --kind dial-in")
	sh.prints(`^ws://\S+token=\S+$`, "server issue-url attic")
	sh.prints(`Revoked`, "server revoke-url attic")

	sh.prints(`Secret \(shown once\): +\S+`, "webhook set --url "+harness.ServeHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	sh.prints(`Delivered`, "webhook test")
	sh.prints(`Deleted`, "webhook delete")
	sh.prints(`No webhook`, "webhook get")
}
