package voice

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// A home is an agent with the built-in server, a lamp that pins its device, a fan, and a door that asks first.
type home struct {
	*harness.Instance
	t                  *testing.T
	agent              *simulator.Agent
	db                 *pgx.Conn
	endpoint, tools    harness.Object // their parts of config
	config             harness.Object
	ran, alertedCauses chan string
}

func newHome(t *testing.T) *home {
	h := &home{t: t, agent: harness.Xiaozhi(t).NewAgent(simulator.Cloud), ran: make(chan string, 20), alertedCauses: make(chan string, 20)}
	server := harness.NewMCPServer()
	for _, name := range []string{"lamp", "fan", "door"} {
		harness.AddTool(server, name, func(_ context.Context, arguments json.RawMessage) string {
			h.ran <- name + string(arguments)
			return "done"
		})
	}
	hook := harness.ServeHTTP(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "type").Str == "schedule.failed" {
			h.alertedCauses <- gjson.GetBytes(body, "data.cause").Str
		}
	}))
	h.endpoint = harness.Object{"url": h.agent.URL(), "searchTools": true, "timeZone": "Europe/Berlin"}
	h.tools = harness.Object{"lamp": harness.Object{"pin": harness.Object{"by": "${call.serialNumber}"}}, "door": harness.Object{"confirm": true}}
	h.config = harness.Object{
		"endpoints": harness.Object{"hall": h.endpoint}, "alertChannels": harness.Object{"hook": harness.Object{"url": hook, "secret": strings.Repeat("s", 32)}},
		"mcpServers": harness.Object{
			"assistant": harness.Object{"type": "builtin"},
			"house":     harness.Object{"url": harness.ServeHTTP(t, harness.MCPHandler(server)), "tools": h.tools},
		},
	}
	h.Instance = harness.Serve(t, harness.Options{Config: h.config})
	var err error
	h.db, err = pgx.Connect(t.Context(), h.DatabaseURL)
	must(t, err)
	t.Cleanup(func() { h.db.Close(context.Background()) })
	h.await("schedules", `{}`, "Nothing is scheduled")
	h.await("echo", `{"text":"ready"}`, "ready")
	return h
}

// say calls a tool as a device.
func (h *home) say(device, tool, arguments string) string {
	h.t.Helper()
	ctx := harness.Context(h.t)
	socket, err := h.agent.Socket(ctx)
	must(h.t, err)
	frame, _ := socket.Request(ctx, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"serialNumber":%q}`, tool, arguments, device))
	return gjson.GetBytes(frame, "result.content.0.text").Str
}

// expect calls a tool as the device "ann", and returns the pattern's last group.
func (h *home) expect(tool, arguments, pattern string) string {
	h.t.Helper()
	said := h.say("ann", tool, arguments)
	match := regexp.MustCompile(pattern).FindStringSubmatch(said)
	if match == nil {
		h.t.Fatalf("%s(%s) = %q, want %q", tool, arguments, said, pattern)
	}
	return match[len(match)-1]
}

func (h *home) await(tool, arguments, want string) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		if said := h.say("ann", tool, arguments); !strings.Contains(said, want) {
			return fmt.Errorf("%s(%s) = %q, want %q", tool, arguments, said, want)
		}
		return nil
	})
}

func (h *home) receive(from chan string, want ...string) {
	h.t.Helper()
	got := make([]string, len(want))
	for i := range got {
		select {
		case got[i] = <-from:
		case <-time.After(harness.Patience):
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		h.t.Fatalf("got %q, want %q", got, want)
	}
}

func (h *home) awaitSQL(query string) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		var holds bool
		if err := h.db.QueryRow(h.t.Context(), "SELECT "+query).Scan(&holds); err != nil || !holds {
			return fmt.Errorf("not so: %s (%w)", query, err)
		}
		return nil
	})
}

// fallDue makes every waiting schedule due that long ago.
func (h *home) fallDue(ago string) {
	h.t.Helper()
	_, err := h.db.Exec(h.t.Context(), `
		WITH moved AS (UPDATE schedules SET due_at = now() - $1::interval, job_at = now() WHERE due_at IS NOT NULL RETURNING job_id)
		UPDATE river_job SET scheduled_at = now() WHERE id IN (SELECT job_id FROM moved)`, ago)
	must(h.t, err)
}

func TestAScheduledCallMeetsThePinsRulesAndCapOfItsTime(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.expect("schedule", `{"tool":"lamp","after_seconds":3600,"repeat":"daily"}`, "^Scheduled")
	h.expect("schedule", `{"tool":"fan","arguments":{"level":80},"after_seconds":3600}`, "^Scheduled")

	h.tools["lamp"], h.tools["fan"] = harness.Object{"pin": harness.Object{"by": "timer"}}, harness.Object{"allow": "args.level <= 60"}
	h.tools["door"] = false
	h.WriteConfig(t, h.config)
	h.await("door", `{}`, "no tool called")
	h.fallDue("1 second")
	h.receive(h.ran, `lamp{"by":"timer"}`)
	h.receive(h.alertedCauses, "rule_refused")
	h.awaitSQL(`NOT bool_or(running) FROM schedules`)

	h.endpoint["dailyCap"] = 1
	h.WriteConfig(t, h.config)
	h.await("echo", `{"text":"hi"}`, "used them up")
	h.fallDue("1 second")
	h.receive(h.alertedCauses, "over_daily_cap")
	if len(h.ran) > 0 {
		t.Errorf("%s ran", <-h.ran)
	}
}

func TestSchedulesByVoice(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	const scheduled = `^Scheduled.* id (\w+):`

	for arguments, want := range map[string]string{
		`{"tool":"lump","after_seconds":60}`:                                         "Nothing was scheduled. Queqiao gives this agent no tool called",
		`{"tool":"fan","room":"hall","after_seconds":60}`:                            `no argument "room"`,
		`{"tool":"schedule","after_seconds":60}`:                                     "cannot be scheduled",
		`{"tool":"queqiao_call","arguments":{"name":"schedule"},"after_seconds":60}`: "cannot be scheduled",
		`{"tool":"queqiao_result","arguments":{"ticket":"t"},"after_seconds":60}`:    "cannot be scheduled",
		`{"tool":"remember","after_seconds":60}`:                                     "Nothing was scheduled.*text",
	} {
		h.expect("schedule", arguments, want)
	}

	// It runs as its device, with its arguments as they were written.
	h.expect("schedule", `{"tool":"lamp","arguments":{"z":12345678901234567890,"a":"卧室"},"after_seconds":"1"}`, scheduled)
	h.receive(h.ran, `lamp{"z":12345678901234567890,"a":"卧室","by":"ann"}`)

	// A code is good for one time, and not for a call now.
	const asks, door = `^Nothing was scheduled yet.*queqiao_confirm=(\w+)`, `{"tool":"door","after_seconds":%d,"arguments":{"queqiao_confirm":%q}}`
	code := h.expect("schedule", `{"tool":"door","after_seconds":3600}`, asks)
	h.expect("door", fmt.Sprintf(`{"queqiao_confirm":%q}`, code), "That code")
	h.expect("schedule", fmt.Sprintf(door, 1, code), "That code")
	h.expect("schedule", fmt.Sprintf(door, 3600, code), scheduled)
	const wrapped = `{"name":"schedule","arguments":{"tool":"door","arguments":{"n":2},"after_seconds":3600}%s}`
	code = h.expect("queqiao_call", fmt.Sprintf(wrapped, ""), asks)
	h.expect("queqiao_call", fmt.Sprintf(wrapped, `,"queqiao_confirm":"`+code+`"`), scheduled)

	// A device sees and cancels only its own.
	id := h.expect("schedule", `{"tool":"fan","arguments":{"word":"private"},"after_seconds":3600}`, scheduled)
	h.awaitSQL(`NOT EXISTS (SELECT FROM schedules s, river_job j WHERE s::text || j::text LIKE '%private%' OR position('private' IN s.sealed_arguments) > 0)`)
	if said := h.say("bob", "schedules", `{}`) + h.say("bob", "schedules", `{"cancel":"`+id+`"}`); !strings.HasPrefix(said, "Nothing is scheduled.The tool failed: No schedule has") {
		t.Errorf("another device was told %q", said)
	}
	h.expect("schedules", `{}`, id+`: fan {"word":"private"} runs once`)
	h.expect("schedules", `{"cancel":"fan"}`, "(?s)nothing was cancelled.*"+id)
	h.expect("schedules", `{"id":"`+id+`"}`, `no argument "id"`)
	h.expect("schedules", `{"cancel":"`+id+`"}`, "^Cancelled")

	// They outlast a restart. Meanwhile one tool begins to ask, and another goes.
	h.expect("schedule", `{"tool":"fan","after_seconds":3600}`, scheduled)
	h.expect("schedule", `{"tool":"lamp","after_seconds":3600}`, scheduled)
	h.tools["fan"], h.tools["lamp"] = harness.Object{"confirm": true}, false
	must(t, h.Stop(t))
	h.WriteConfig(t, h.config)
	h.fallDue("4 minutes")
	// A killed registry had just taken their jobs. River's slow rescue, which notes an error, is ruled out.
	_, err := h.db.Exec(t.Context(), `ALTER TABLE river_job ADD CHECK (errors IS NULL); UPDATE river_job SET state = 'running', attempt = 1, attempted_at = now()`)
	must(t, err)
	h.Restart(t)
	h.receive(h.ran, `door{"n":2}`, `door{}`)
	h.receive(h.alertedCauses, "schedule_not_agreed", "scheduled_tool_gone")

	// A daily one that is too late waits for its next time, which follows the endpoint's zone.
	at := time.Now().UTC().Add(12 * time.Hour).Format("15:04") // hours away in both zones
	atItsTime := `(SELECT (due_at AT TIME ZONE '%s')::time = '` + at + `' AND due_at > now() FROM schedules WHERE tool = 'echo')`
	h.await("schedule", `{"tool":"echo","arguments":{"text":"hi"},"at":"`+at+`","repeat":"daily"}`, at+":00 (Europe/Berlin)")
	h.fallDue("6 minutes")
	h.receive(h.alertedCauses, "schedule_too_late")
	h.awaitSQL(fmt.Sprintf(atItsTime, "Europe/Berlin"))
	h.endpoint["timeZone"] = "Asia/Kolkata"
	h.WriteConfig(t, h.config)
	h.awaitSQL(fmt.Sprintf(atItsTime, "Asia/Kolkata"))

	// One that a killed registry left running is reported, and not run again.
	_, err = h.db.Exec(t.Context(), `UPDATE schedules SET running = true WHERE tool = 'echo'`)
	must(t, err)
	h.fallDue("1 minute")
	_, err = h.db.Exec(t.Context(), `SELECT announce('schedule', tenant_id, id) FROM schedules`)
	must(t, err)
	h.receive(h.alertedCauses, "outcome_unknown")

	overview, err := v1.NewStateServiceClient(h.Operator).GetOverview(t.Context(), &v1.GetOverviewRequest{})
	if must(t, err); len(overview.GetTroubledSchedules()) != 3 {
		t.Errorf("these need attention: %v, want the fan, the lamp and the echo", overview.GetTroubledSchedules())
	}
	harness.Eventually(t, func() error {
		list, err := v1.NewHistoryServiceClient(h.Operator).ListCalls(t.Context(), &v1.ListCallsRequest{PageSize: 1000})
		var got []string
		for _, c := range list.GetCalls() {
			if c.GetScheduleId() != "" {
				got = append(got, c.GetTool()+" "+strings.TrimPrefix(c.GetOutcome().String(), "OUTCOME_"))
			}
		}
		slices.Sort(got)
		// The door is tried again if it fell due before the toolrunner was heard.
		got = slices.DeleteFunc(got, func(call string) bool { return call == "door FAILED" })
		if want := []string{"door OK", "door OK", "echo FAILED", "echo UNKNOWN", "fan FAILED", "lamp FAILED", "lamp OK"}; !slices.Equal(got, want) {
			return fmt.Errorf("the history has %q, want %q (%w)", got, want, err)
		}
		return nil
	})

	// Nothing runs while the endpoint is disabled, or has left the file.
	const notRun = `(SELECT due_at > now() - interval '30 seconds' AND position('schedule_endpoint_disabled' IN last_cause) > 0 FROM schedules WHERE tool = 'echo')`
	h.endpoint["enabled"] = false
	h.WriteConfig(t, h.config)
	h.awaitSQL(`NOT bool_or(enabled) FROM endpoints`)
	h.fallDue("1 minute")
	h.awaitSQL(notRun)
	_, err = h.db.Exec(t.Context(), `UPDATE schedules SET last_cause = NULL; UPDATE endpoints SET enabled = true`)
	must(t, err)
	h.config["endpoints"] = harness.Object{"other": harness.Object{"url": harness.Xiaozhi(t).NewAgent(simulator.Relay).URL()}}
	h.WriteConfig(t, h.config)
	h.awaitSQL(`EXISTS (SELECT FROM endpoints WHERE removed_at IS NOT NULL)`)
	h.fallDue("1 minute")
	h.awaitSQL(notRun)

	// With nothing near, the queue stops. With the endpoint, its schedules and their jobs go.
	h.awaitSQL(`NOT EXISTS (SELECT FROM river_leader)`)
	_, err = h.db.Exec(t.Context(), `DELETE FROM endpoints`)
	must(t, err)
	h.awaitSQL(`NOT EXISTS (SELECT FROM schedules) AND NOT EXISTS (SELECT FROM river_job)`)
	if len(h.ran)+len(h.alertedCauses) > 0 {
		t.Errorf("%d more calls ran, and %d more alerts came", len(h.ran), len(h.alertedCauses))
	}
}
