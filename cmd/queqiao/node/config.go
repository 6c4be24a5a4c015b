package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// The file is polled because that works alike for editors that rename, mounted volumes and
// network drives, where change notifications do not.
const (
	// statInterval finds an edit, and then sees that it is complete, well within a second.
	statInterval = 250 * time.Millisecond
	// checkInterval catches edits to what the file refers to, and retries a failed apply.
	checkInterval = 5 * time.Second
)

// A configWatch keeps the operator's tenant equal to a config file.
type configWatch struct {
	path      string
	lookupEnv func(string) (string, bool)
	log       *slog.Logger
	registry  v1.ConfigServiceClient

	read            stamp              // of the file when it was last read
	sources         configfile.Sources // of wanted
	wanted, applied *v1.Config
	complaint       string // the last one, so that it is logged once
}

// A stamp changes when a file does. It is zero while the file is missing.
type stamp struct{ size, modified int64 }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// loadConfig reads the file for the first time. With no good state to keep, a broken one is an error.
func loadConfig(path string, lookupEnv func(string) (string, bool), log *slog.Logger) (*configWatch, error) {
	w := &configWatch{path: path, lookupEnv: lookupEnv, log: log}
	if err := w.load(); err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	return w, nil
}

func (w *configWatch) load() error {
	w.read = stampOf(w.path)
	file, err := configfile.Open(w.path, w.lookupEnv)
	if err != nil {
		return inLocale(err)
	}
	w.wanted, w.sources = file.Config, file.Sources
	return nil
}

func inLocale(err error) error { return errors.New(cause.Local(cause.Of(err))) }

func (w *configWatch) apply(ctx context.Context, rediscover bool) error {
	report, err := w.registry.ApplyConfig(ctx, &v1.ApplyConfigRequest{Config: w.wanted, Rediscover: rediscover})
	if err != nil {
		return inLocale(err)
	}
	w.applied = w.wanted
	w.logReport(report)
	return nil
}

func (w *configWatch) logReport(report *v1.ConfigReport) {
	counts := map[v1.ConfigAction]int{}
	for _, entry := range report.GetEntries() {
		counts[entry.GetAction()]++
		if entry.GetAction() == v1.ConfigAction_CONFIG_ACTION_SKIPPED {
			w.log.Warn("config entry skipped", cause.InChinese("已跳过配置条目"), entry.GetKind(), entry.GetName(), "why", cause.Local(entry.GetCause()))
		}
	}
	for _, notice := range report.GetNotices() {
		w.log.Warn("config setting has no effect", cause.InChinese("配置项不起作用"), notice.GetKind(), cmp.Or(notice.GetName(), w.path), "why", cause.Local(notice.GetCause()))
	}
	attrs := []any{cause.InChinese("配置已生效"), "file", w.path}
	for action := v1.ConfigAction_CONFIG_ACTION_CREATED; action <= v1.ConfigAction_CONFIG_ACTION_SKIPPED; action++ {
		if counts[action] > 0 {
			attrs = append(attrs, strings.ToLower(strings.TrimPrefix(action.String(), "CONFIG_ACTION_")), counts[action])
		}
	}
	w.log.Info("config applied", attrs...)
	isEndpoint := func(entry *v1.ConfigEntry) bool { return entry.GetKind() == "endpoint" }
	if len(w.applied.GetEndpoints()) == 0 && !slices.ContainsFunc(w.applied.GetSkipped(), isEndpoint) {
		w.log.Warn(`the config file gives no endpoint: add "mcpEndpoint" to it, or set MCP_ENDPOINT`,
			cause.InChinese(`配置文件中没有接入点：请添加 "mcpEndpoint"，或设置 MCP_ENDPOINT`))
	}
}

// follow applies edits until ctx ends.
func (w *configWatch) follow(ctx context.Context) error {
	seen, checked := w.read, time.Now()
	for backoff.Tick(ctx, statInterval) {
		previous := seen
		if seen = stampOf(w.path); seen != previous {
			continue // it may be half written
		}
		if seen == w.read && time.Since(checked) < checkInterval {
			continue
		}
		if seen != w.read || w.complaint != "" || w.sources.Changed() {
			w.refresh(ctx)
		}
		checked = time.Now()
	}
	return nil
}

func (w *configWatch) refresh(ctx context.Context) {
	err := w.load()
	if err == nil && (w.complaint != "" || !proto.Equal(w.wanted, w.applied)) {
		err = w.apply(ctx, false)
	}
	switch {
	case err == nil:
		w.complaint = ""
	case ctx.Err() == nil && err.Error() != w.complaint:
		w.complaint = err.Error()
		w.log.Warn("config not applied; the last good one stays in force", cause.InChinese("配置未生效，继续使用上一份正确的配置"), "file", w.path, "why", w.complaint)
	}
}
