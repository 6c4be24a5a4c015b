package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/builtin"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// shortIDLength is how much of an id's random end a model is given.
	shortIDLength = 8
	// listedArgumentRunes tells one schedule from another.
	listedArgumentRunes = 120
)

var (
	notScheduled = &cause.Kind{Code: "not_scheduled", EN: "Nothing was scheduled. %s", ZH: "未能设定定时任务。%s"}
	// A model sees the device's tools and ours in one list, and reads of notify in a description.
	notOurTool = &cause.Kind{
		Code: "schedule_unknown_tool",
		EN:   "Queqiao gives this agent no tool called %q. The device's own tools cannot be scheduled, and notify is missing until the owner chooses a channel for it.",
		ZH:   "鹊桥没有为此智能体提供名为 %q 的工具。设备自带的工具不能定时执行；notify 需要所有者先选择一个渠道。",
	}
	unknownID = &cause.Kind{
		Code: "unknown_schedule",
		EN:   "No schedule has the id %q, so nothing was cancelled. It may have run already.\n%s",
		ZH:   "没有 ID 为 %q 的定时任务，未取消任何任务。它可能已经执行。\n%s",
	}

	repeatWords = []string{v1.Repeat_REPEAT_ONCE: "once", v1.Repeat_REPEAT_DAILY: "daily", v1.Repeat_REPEAT_WEEKLY: "weekly"}
)

// Tools returns the built-in server's tools for schedules.
func (s *Service) Tools() []builtin.Tool {
	return []builtin.Tool{
		builtin.NewTool(&mcp.Tool{
			Name: invoke.ScheduleTool,
			Description: "Runs another of your tools later: once, daily or weekly (定时、延时、提醒). Give after_seconds or at. " +
				"The device cannot speak unprompted, so a reminder must schedule a tool that sends a message, such as notify.",
			InputSchema: json.RawMessage(`{"type":"object","properties":{"tool":{"type":"string"},` +
				`"arguments":{"type":"object","description":"That tool's arguments."},"after_seconds":{"type":"integer"},` +
				`"at":{"type":"string","description":"Local time: 19:30, tomorrow 07:00, Monday 19:30 or 2027-03-01 19:30."},` +
				`"repeat":{"type":"string","enum":["once","daily","weekly"]}},"required":["tool"]}`),
			Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
		}, s.schedule),
		builtin.NewTool(&mcp.Tool{
			Name:        "schedules",
			Description: "Lists what is scheduled, or cancels one (查看、取消定时).",
			InputSchema: json.RawMessage(`{"type":"object","properties":{"cancel":{"type":"string","description":"An id from the list."}}}`),
			Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
		}, s.listOrCancel),
	}
}

type scheduleArguments struct {
	Tool         string `json:"tool"`
	AfterSeconds int64  `json:"after_seconds"`
	At           string `json:"at"`
	Repeat       string `json:"repeat"`
}

func (s *Service) schedule(ctx context.Context, call builtin.Call, in scheduleArguments) (string, error) {
	repeat := v1.Repeat(slices.Index(repeatWords, cmp.Or(in.Repeat, "once")))
	row, question, err := s.create(ctx, request{
		tenantID: call.TenantID, endpointID: call.EndpointID,
		call:         invoke.Later{Tool: in.Tool, Arguments: jsonwalk.Get(call.Arguments, "arguments"), Device: call.Device},
		afterSeconds: in.AfterSeconds, at: in.At, repeat: repeat,
		asking: &invoke.Asking{
			When: fmt.Sprintf("%d %q %d %q", in.AfterSeconds, in.At, repeat, call.Device), Code: jsonwalk.Get(call.Arguments, toolset.ConfirmArgument),
		},
	})
	if invoke.UnknownTool.Is(err) {
		err = notOurTool.New(in.Tool)
	}
	// Any other error may have come during the commit, so its outcome is unknown.
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return "", notScheduled.New(known)
	}
	if question != "" || err != nil {
		return question, err
	}
	return "Scheduled, not run yet. " + describe(row, ""), nil
}

type listArguments struct {
	Cancel string `json:"cancel"`
}

// listOrCancel knows only the schedules of the caller's device.
func (s *Service) listOrCancel(ctx context.Context, call builtin.Call, in listArguments) (string, error) {
	rows, err := s.store.DeviceSchedules(ctx, call.EndpointID, call.Device)
	if err != nil {
		return "", fmt.Errorf("list schedules: %w", err)
	}
	if id := strings.TrimSpace(in.Cancel); id != "" {
		return s.cancel(ctx, rows, id)
	}
	return s.list(rows)
}

func (s *Service) list(rows []db.Schedule) (string, error) {
	var lines []string
	for _, row := range rows {
		opened, _ := s.store.Box.Open(row.ID, row.SealedArguments) // one that is damaged must still be listed, to be cancelled
		line := describe(row, fmt.Sprintf(" %.*s", listedArgumentRunes, opened))
		why, err := store.Decode[v1.Cause](row.LastCause)
		if err != nil {
			return "", err
		}
		if why != nil {
			line += " Last time: " + why.GetMessage()
		}
		lines = append(lines, line)
	}
	return cmp.Or(strings.Join(lines, "\n"), "Nothing is scheduled."), nil
}

// cancel answers an unknown id with the list, which saves the model a turn.
func (s *Service) cancel(ctx context.Context, rows []db.Schedule, id string) (string, error) {
	i := slices.IndexFunc(rows, func(row db.Schedule) bool { return strings.EqualFold(shortID(row), id) })
	unknown := func(others []db.Schedule) (string, error) {
		list, err := s.list(others)
		return "", cmp.Or[error](err, unknownID.New(id, cause.Wrap(&v1.Cause{Message: list, MessageZh: list})))
	}
	if i < 0 {
		return unknown(rows)
	}
	row, err := s.store.DeleteSchedule(ctx, rows[i].TenantID, rows[i].ID)
	switch {
	case store.IsMissing(err):
		return unknown(slices.Delete(rows, i, i+1))
	case err != nil:
		return "", fmt.Errorf("cancel a schedule: %w", err)
	case row.Running:
		return "Its call of " + row.Tool + " had started, and was not stopped. It will not run again.", nil
	}
	return "Cancelled. " + row.Tool + " will not be run.", nil
}

// shortID starts with a letter, since a model might send one of digits as a number.
func shortID(row db.Schedule) string { return "s" + row.ID[len(row.ID)-shortIDLength:] }

func describe(row db.Schedule, arguments string) string {
	state := "is over, and was due"
	if row.DueAt != nil {
		state = "runs " + repeatWords[row.Repeat] + ", next"
	}
	due := cmp.Or(row.DueAt, row.LastDueAt).In(cmp.Or(calendar.Zone(row.TimeZone), time.UTC))
	return fmt.Sprintf("id %s: %s%s %s on %s (%s).", shortID(row), row.Tool, arguments, state, due.Format(spokenLayout), row.TimeZone)
}
