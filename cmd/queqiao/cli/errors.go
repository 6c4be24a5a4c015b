package cli

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/cause"
)

var (
	wrongArguments = failure("usage", "Usage: %s", "用法：%s")
	noRegistry     = failure("unreachable",
		"The registry cannot be reached. Check that Queqiao is running, and --registry and --tls. (%s)",
		"无法连接注册中心，请确认鹊桥正在运行，并检查 --registry 和 --tls。（%s）")
	cannotRead = failure("unreadable", "Cannot read %s: %s", "无法读取 %s：%s")
)

func failure(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "cli_" + code, EN: en, ZH: zh}
}

// tr picks a text for people by the locale. Tables, their labels and JSON are for scripts too, and stay in English.
func tr(en, zh string) string { return cause.Translate(en, zh) }

func defaultNote(value string) string {
	return fmt.Sprintf(tr(" (default %s)", "（默认 %s）"), value)
}

// localize turns a command's error into the sentence to print.
func localize(err error) error {
	if err == nil {
		return nil
	}
	remote, isRPC := status.FromError(err)
	text := remote.Message()
	switch {
	case len(remote.Details()) > 0:
		text = cause.Local(cause.Of(err))
	case isRPC && remote.Code() == codes.Unavailable:
		text = cause.Local(noRegistry.New(text).Cause)
	}
	return errors.New(harmless(text))
}
