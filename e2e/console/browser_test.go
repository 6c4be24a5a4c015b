package console

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"queqiao/e2e/harness"
)

//go:embed page.js
var pageScript string

// A look is one way of seeing the console.
type look struct {
	language, theme string
	width           int64
}

var (
	desk  = look{"en", "light", 1280}
	phone = look{"en", "dark", 375}
)

func (l look) String() string { return fmt.Sprintf("%s-%s-%d", l.language, l.theme, l.width) }

// A browser is one person's window, with its own cookies. Each method waits until it can do what it says.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
}

// newBrowser opens a window. The test fails on any script error in it.
func newBrowser(t *testing.T, base string, l look) *browser {
	ctx, closeTab := chromedp.NewContext(chromium(t), chromedp.WithNewBrowserContext())
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message := range messages {
			if message.Type == chromedp.ConsoleException {
				t.Errorf("in the browser at %s: %s", message.URL, message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-drained
	})

	b := &browser{t: t, ctx: ctx, base: base}
	b.do(chromedp.EmulateViewport(l.width, 800))
	must(chromedp.Call(ctx, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "Chromium", AcceptLanguage: l.language})).in(t)
	must(chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: l.theme},
			{Name: "prefers-reduced-motion", Value: "reduce"}, // with no GPU, one pulsing badge takes much of a core
		},
	})).in(t)
	return b
}

// An outcome lets a call that may fail be used in one expression.
type outcome[T any] struct {
	value T
	err   error
}

func must[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) in(t testing.TB) T {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	return o.value
}

func run[T any](b *browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(run(b, action)).in(b.t)
}

// evaluate retries until the expression does not throw, since a page may be on its way.
func evaluate[T any](b *browser, expression string) (value T) {
	b.t.Helper()
	harness.Eventually(b.t, func() (err error) {
		value, err = run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
		return err
	})
	return value
}

// act calls a method of the person in page.js.
func (b *browser) act(method string, args ...string) string {
	b.t.Helper()
	list := must(json.Marshal(append([]string{}, args...))).in(b.t)
	return evaluate[string](b, fmt.Sprintf(`(() => { %s; return person.%s(...%s) ?? "" })()`, pageScript, method, list))
}

// open goes to a path of the console, or to a whole URL.
func (b *browser) open(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	harness.Eventually(b.t, func() error { // a form's own way to its next page may cut this one off
		_, err := run(b, chromedp.Navigate(address))
		return err
	})
}

func (b *browser) click(text string)        { b.t.Helper(); b.act("click", text) }
func (b *browser) fill(label, value string) { b.t.Helper(); b.act("fill", label, value) }
func (b *browser) read(label string) string { b.t.Helper(); return b.act("read", label) }

// see waits until the page shows all the texts, and returns all that it shows.
func (b *browser) see(texts ...string) (shown string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		shown = b.act("text")
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("the page lacks %q:\n%s", text, shown)
			}
		}
		return nil
	})
	return shown
}

// waitFor waits until a JavaScript expression is true.
func (b *browser) waitFor(expression string) {
	b.t.Helper()
	evaluate[bool](b, fmt.Sprintf(`(() => { if (!(%s)) throw new Error(%q); return true })()`, expression, "not yet: "+expression))
}

// secret returns the value that the last form's answer offers to copy.
func (b *browser) secret() string {
	b.t.Helper()
	return evaluate[string](b, `document.querySelector("#answer .copy pre").textContent`)
}

// signIn uses the form, in whichever language, and ends at the overview.
func (b *browser) signIn(email string) {
	b.t.Helper()
	b.open("/sign-in")
	evaluate[bool](b, fmt.Sprintf(`(() => {
		const form = document.querySelector("main form");
		form.email.value = %q, form.password.value = %q;
		form.requestSubmit();
		return true;
	})()`, email, harness.Password))
	b.waitFor(`location.pathname === "/" && document.readyState === "complete"`)
}
