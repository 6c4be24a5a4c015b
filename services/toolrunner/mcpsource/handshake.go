package mcpsource

import (
	"context"
	"errors"
	"time"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

// handshakeFailed is the code of each cause that names a later step of the handshake.
const handshakeFailed = "handshake_failed"

var initializedFailed = &cause.Kind{
	Code: handshakeFailed,
	EN:   "The server answered initialize, but the next step, notifications/initialized, failed. If it runs on several machines, each session must stay on one. %s",
	ZH:   "该服务已应答 initialize，但下一步 notifications/initialized 失败。如果它运行在多台机器上，同一会话必须始终由同一台处理。%s",
}

// A stepError is a failure after the server's first answer, so the URL is right.
type stepError struct {
	step *cause.Kind // takes the cause of err
	error
}

func (e stepError) Unwrap() error { return e.error }

func inLaterStep(err error) bool {
	_, marked := errors.AsType[stepError](err)
	return marked
}

// explain names the step, unless the remedy is the same at every step.
func (e stepError) explain(masker *redact.Masker) *cause.Error {
	why := explain(e.error, masker)
	if wantsCredentials(why) || exited.Is(why) {
		return why
	}
	return e.step.New(why)
}

func wantsCredentials(err error) bool {
	return cause.SignInNeeded.Is(err) || source.OAuthNeeded.Is(err) || source.CredentialsRefused.Is(err)
}

// handshake gives a server limit to agree on a revision.
func handshake(ctx context.Context, conn mcpconn.Conn, capabilities mcpconn.Capabilities, limit time.Duration) (mcpconn.Greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	greeting, err := mcpconn.Handshake(ctx, conn, capabilities)
	if both, ok := errors.AsType[mcpconn.BothRefused](err); ok && wantsCredentials(both.Discover) {
		err = both.Discover // a stateless server may refuse initialize before it looks at credentials
	} else if err != nil && greeting.Version != "" {
		err = stepError{initializedFailed, err}
	}
	return greeting, err
}
