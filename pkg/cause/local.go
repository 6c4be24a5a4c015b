package cause

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Local words c in the language of this process's locale, and is empty for nil.
func Local(c *v1.Cause) string { return Translate(c.GetMessage(), c.GetMessageZh()) }

// Translate picks the text in the language of this process's locale, unless QUEQIAO_LANG names another.
func Translate(en, zh string) string {
	language := cmp.Or(os.Getenv("QUEQIAO_LANG"), os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG"), systemLanguage())
	if strings.HasPrefix(language, "zh") {
		return cmp.Or(zh, en)
	}
	return en
}

// InChinese gives a log line's message in Chinese, for a handler from LocalLog. Any other handler leaves it out.
func InChinese(message string) slog.Attr { return slog.Any("", chineseMessage(message)) }

type chineseMessage string

// LogValue is an empty group, which handlers do not print.
func (chineseMessage) LogValue() slog.Value { return slog.GroupValue() }

// LocalLog returns a handler that words messages in the locale's language, where they have it, and passes them to next.
func LocalLog(next slog.Handler) slog.Handler { return localLog{next} }

type localLog struct{ slog.Handler }

func (l localLog) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if zh, ok := attr.Value.Any().(chineseMessage); ok {
			record.Message = Translate(record.Message, string(zh))
		}
	}
	return l.Handler.Handle(ctx, record)
}

func (l localLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return localLog{l.Handler.WithAttrs(attrs)}
}

func (l localLog) WithGroup(name string) slog.Handler { return localLog{l.Handler.WithGroup(name)} }
