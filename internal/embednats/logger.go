package embednats

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
)

// errorBurst errors are logged, and then one each errorInterval: a client with a wrong
// password causes several a second for as long as it runs.
const (
	errorBurst    = 5
	errorInterval = 30 * time.Second
)

// A logger passes on what an operator should see. NATS reports a failed start only by logging it.
type logger struct {
	log    *slog.Logger
	fatal  chan error
	errors *rate.Limiter
}

func newLogger(log *slog.Logger) *logger {
	return &logger{
		log: cmp.Or(log, slog.New(slog.DiscardHandler)), fatal: make(chan error, 1),
		errors: rate.NewLimiter(rate.Every(errorInterval), errorBurst),
	}
}

func (l *logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}

func (l *logger) Errorf(format string, args ...any) {
	if l.errors.Allow() {
		l.log.Error("NATS: " + fmt.Sprintf(format, args...))
	}
}

func (l *logger) Warnf(format string, args ...any) {
	l.log.Warn("NATS: " + fmt.Sprintf(format, args...))
}

func (*logger) Noticef(string, ...any) {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Tracef(string, ...any)  {}
