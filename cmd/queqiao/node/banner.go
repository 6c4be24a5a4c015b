package node

import (
	"fmt"
	"strings"

	"github.com/rivo/uniseg"
	"google.golang.org/grpc"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A fact is something that the operator will want to copy, so it is not quoted as the log would.
type fact struct{ label, labelZH, value string }

func tr(en, zh string) string { return cause.Translate(en, zh) }

// show prints a heading and facts in one write, so that no log line lands among them.
func (n *node) show(heading, headingZH string, facts []fact) {
	if n.jsonLog() {
		n.log.Info(heading)
		for _, f := range facts {
			n.log.Info(f.label, "value", f.value)
		}
		return
	}
	var text strings.Builder
	for _, f := range facts {
		const labelWidth = 14
		label := tr(f.label, f.labelZH)
		fmt.Fprintf(&text, "  %s:%*s %s\n", label, max(0, labelWidth-uniseg.StringWidth(label)), "", f.value)
	}
	fmt.Fprintf(n.Stdout, "\n%s\n%s\n", tr(heading, headingZH), &text)
}

// setupLink returns the way in while there is no admin, and nothing after that.
func (n *node) setupLink(operator *grpc.ClientConn) ([]fact, error) {
	options, err := v1.NewAccountServiceClient(operator).GetSignInOptions(n.ctx, &v1.GetSignInOptionsRequest{})
	if err != nil {
		return nil, fmt.Errorf("look for an admin: %w", err)
	}
	if !options.GetSetupNeeded() {
		return nil, nil
	}
	link, err := v1.NewUserServiceClient(operator).RecoverUser(n.ctx, &v1.RecoverUserRequest{})
	if err != nil {
		return nil, fmt.Errorf("make the setup link: %w", err)
	}
	// The manual's commands search the log for the English words.
	return []fact{{"Create admin", "创建管理员 (Create admin)", link.GetUrl()}}, nil
}
