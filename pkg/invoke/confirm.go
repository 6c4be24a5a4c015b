package invoke

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
)

const askFirst = "Nothing was run yet: %s asks first. Tell the user what it will do with these arguments, and ask whether to go ahead. " +
	"Only after they agree, call it again with the same arguments and " + toolset.ConfirmArgument + "=%s"

// confirm returns a question when there is no code, and neither a question nor an error when the call may run.
// The question takes the call's unit of quota, so the call that brings its code takes none. A wrong code takes one.
func (v *Invoker) confirm(ctx context.Context, c *call, prepared []byte) (question string, err error) {
	if c.later != nil && !c.later.Agreed {
		return "", notAgreed.New()
	} else if c.later != nil {
		return "", v.quota.take(c.route)
	}
	code, err := v.redeemOrIssue(ctx, c, prepared)
	if code == "" {
		return "", err
	}
	return fmt.Sprintf(askFirst, c.tool.Name, code), nil
}

// redeemOrIssue uses up the call's code, or if it has none returns a new one.
func (v *Invoker) redeemOrIssue(ctx context.Context, c *call, prepared []byte) (issued string, err error) {
	action, err := c.action(prepared)
	if err != nil {
		return "", err
	}
	for _, value := range [][]byte{jsonwalk.Get(c.arguments, toolset.ConfirmArgument), c.outerCode} {
		if code := bytes.TrimSpace(jsonwalk.Text(value)); len(code) > 0 {
			if err := v.tickets.RedeemCode(ctx, c.owner(), action, string(code)); err != nil {
				return "", cmp.Or(v.quota.take(c.route), err)
			}
			return "", nil
		}
	}
	if err := v.quota.take(c.route); err != nil {
		return "", err
	}
	if issued, err = v.tickets.IssueCode(ctx, c.owner(), action); err != nil {
		return "", err
	}
	return issued, nil
}

// action is the same for two calls that differ only in the order of keys, spacing and escapes.
func (c *call) action(prepared []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(prepared))
	decoder.UseNumber()
	var arguments any
	if err := decoder.Decode(&arguments); err != nil {
		return "", fmt.Errorf("read arguments: %w", err)
	}
	action, err := json.Marshal([]any{c.tool.Catalog.GetServerId(), c.tool.Source.GetName(), arguments})
	return string(action), err
}
