// Package telemetry is how a process shows what it is doing: logs, health, metrics and traces.
package telemetry

import (
	"io"
	"log/slog"
	"time"

	"github.com/lmittmann/tint"

	"queqiao/pkg/cause"
)

// NewLog returns a logger that writes plain lines for people, in their language, or JSON for machines, in English.
func NewLog(w io.Writer, level slog.Level, json bool) *slog.Logger {
	if json {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(cause.LocalLog(tint.NewTextHandler(w, &tint.Options{Level: level, TimeFormat: time.DateTime, NoColor: true})))
}
