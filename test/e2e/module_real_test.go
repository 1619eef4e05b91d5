//go:build real

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProgramInTheManualWorksInAnotherModule(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(t, err)
		return string(text)
	}
	source := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(read("docs/guides/handlers.md"))[1]
	assert.LessOrEqual(t, strings.Count(source, "\n"), 15)
	s.file("main.go", strings.Replace(source, `"orders.decided"`, "a.Topics().DecidedTopic", 1))
	s.file("go.mod", "module shop\n\ngo 1.26.0\n\nrequire sluice v0.0.0\n\nreplace sluice => "+root+"\n")
	s.file("go.sum", read("go.sum"))
	build := exec.CommandContext(t.Context(), "go", "build", "-mod=mod", "-ldflags=-s -w", "-o", "shop")
	build.Dir = s.dir
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	s.program.Path = filepath.Join(s.dir, "shop")

	n := s.serve()
	n.score(`"id":"the-first-order","customer":"a","price":1`)
	eventually(t, "the handler has seen it", func() bool { return strings.Contains(n.Log(), "the-first-order\n") })
	s.announce(`{"event_id":"without an order, so that the handler panics"}`)
	n.settle(1, 1)
	assert.Regexp(t, `receipts .*panic`, n.cli("dlq", "list"))

	const scored = `sluice_handler_seconds_count{handler="score"}`
	before := n.metric(scored)
	n.cli("dlq", "replay", fmt.Sprint(n.letters("")[0].ID), "--payload", s.file("edit", `{"event_id":"e","order":{"id":"the-replay"}}`))
	eventually(t, "the replay has arrived", func() bool { return strings.Contains(n.Log(), "the-replay\n") })
	assert.Len(t, s.records("orders.decided"), 2, "no other group sees it")
	assert.Equal(t, before, n.metric(scored))

	rules := s.file("signal.yaml", "features:\n  r: {signal: risk}\n")
	assert.Contains(t, n.cli("rules", "check", rules), `registers no signal "risk"`)
	assert.Contains(t, s.exits(1, s.program, "serve", "--listen=127.0.0.1:0", "--rules", rules), `registers no signal`)
}
