//go:build real

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// browser is a headless Chromium on one node's console. Any error that it logs fails the test.
type browser struct {
	*testing.T
	ctx context.Context
	url string

	mu     sync.Mutex
	errors []string
}

func (n *node) browser() *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(n.t, err)
	b := &browser{T: n.t, url: n.URL}
	// chromedp turns the sandbox off for root alone.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1400, 900), chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	b.ctx, _ = chromedp.NewContext(allocator, chromedp.WithListener(b.listen))
	b.Cleanup(func() {
		assert.NoError(n.t, chromedp.Cancel(b.ctx))
		stop()
		assert.Empty(n.t, b.takeErrors(), "the browser logged errors")
	})
	require.NoError(b, chromedp.Do(b.ctx))
	return b
}

func (b *browser) listen(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, fmt.Sprint(e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		b.errors = append(b.errors, fmt.Sprint("console.", e.Type))
	case *page.EventJavascriptDialogOpening:
		if e.Type != page.DialogTypeBeforeunload {
			b.errors = append(b.errors, "a dialog: "+e.Message)
		}
		go func() {
			_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError {
			b.errors = append(b.errors, e.Entry.Text+" at "+e.Entry.URL)
		}
	}
}

func (b *browser) takeErrors() (errors []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	errors, b.errors = b.errors, nil
	return errors
}

// refused accepts the one error that the browser logs for a page with this status.
func (b *browser) refused(status int) {
	b.Helper()
	var errors []string
	eventually(b.T, "the browser logs the refusal", func() bool { errors = b.takeErrors(); return errors != nil })
	require.Len(b, errors, 1)
	require.Contains(b, errors[0], fmt.Sprint("status of ", status))
}

type step = chromedp.Action[chromedp.Void]

func (b *browser) do(steps ...step) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b, chromedp.Do(ctx, steps...))
}

// load takes steps that lead to another page, and waits for it.
func (b *browser) load(steps ...step) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, steps...)
	require.NoError(b, err)
}

func (b *browser) open(path string) { b.Helper(); b.load(chromedp.Navigate(b.url + path)) }

func (b *browser) signIn(key string) {
	b.Helper()
	b.open("/sign-in")
	b.load(fill("[name=key]", key), click("button"))
}

func press(keys string) step { return chromedp.KeyEvent(keys) }

// shortcut presses a key whose letter the page may swallow. With press, the letter is typed whatever the page does.
func shortcut(key string) step {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent,
			input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key})
		return err
	})
}

func click(selector string) step { return chromedp.Click(chromedp.CSS(selector)) }

// fill replaces a field's text, as pasting does.
func fill(selector, text string) step {
	return chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := chromedp.Evaluate[bool](fmt.Sprintf(
			`{ const field = document.querySelector(%q); field.focus(); field.select(); document.execCommand('insertText', false, %q) }`,
			selector, text))(ctx, t)
		return err
	})
}

// text is that of every element that matches, with each run of white space as one space.
func (b *browser) text(selector string) string {
	b.Helper()
	return strings.Join(strings.Fields(b.evaluate(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join(' ')`,
		selector))), " ")
}

func (b *browser) count(selector string) string {
	b.Helper()
	return b.evaluate(fmt.Sprintf(`String(document.querySelectorAll(%q).length)`, selector))
}

func (b *browser) address() string {
	b.Helper()
	return b.evaluate(`location.pathname + location.search`)
}

func (b *browser) evaluate(expression string) string {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[string](expression))
	require.NoError(b, err)
	return result
}

// await waits for the page itself to show some text.
func (b *browser) await(selector, text string) {
	b.Helper()
	eventually(b.T, selector+" shows "+text, func() bool { return strings.Contains(b.text(selector), text) })
}
