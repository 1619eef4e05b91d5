//go:build real

package upgrade

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/rig"
)

type rulesVersion struct {
	Version int
	Source  string
}

func (in *installation) liveRules() rulesVersion {
	in.Helper()
	return decode[rulesVersion](in, in.get("/rules/live"))
}

func (in *installation) applyRules(source string) {
	in.Helper()
	in.post("/rules", toJSON(map[string]string{"source": source}))
}

func (in *installation) rollBack() int {
	in.Helper()
	in.post("/rules/rollback", "")
	return in.liveRules().Version
}

// rulesFlag writes a rules file, and returns the flag that names it.
func (in *installation) rulesFlag(source string) string {
	path := filepath.Join(in.TempDir(), "rules.yaml")
	require.NoError(in, os.WriteFile(path, []byte(source), 0o600))
	return "--rules=" + path
}

func builtinRules(t *testing.T, program rig.Program) string {
	source, err := program.Command("rules", "builtin").Output()
	require.NoError(t, err)
	return string(source)
}

// These tests join few consumer groups, so that their processes start and stop quickly.
const fewRoles = "--roles=api,score,audit"

func TestUneditedBuiltinRulesAreReplacedOnce(t *testing.T) {
	t.Parallel()
	eachRelease(t, "serve", func(t *testing.T, released rig.Program) {
		old, builtin := builtinRules(t, released), builtinRules(t, current)
		if old == builtin {
			t.Skip("the built-in rules have not changed since this release")
		}
		in := onServers(t)
		in.start(released, fewRoles)
		in.score(`{"customer":"ana","price":40,"device":"laptop"}`)
		const takeover = `{"customer":"ana","price":900,"device":"unknown"}`
		require.Equal(t, "declined", in.score(takeover).Status)

		in.start(current, fewRoles)
		assert.Equal(t, rulesVersion{2, builtin}, in.liveRules())
		assert.Equal(t, "declined", in.score(takeover).Status, "the new rules learn nothing from an order that the release stopped")

		assert.Equal(t, 1, in.rollBack())
		in.start(current, fewRoles)
		assert.Equal(t, rulesVersion{1, old}, in.liveRules())
		assert.Len(t, items[rulesVersion](in, "/rules"), 2)
	})
}

func TestChosenRulesStayLive(t *testing.T) {
	t.Parallel()
	// Each case runs the release, and returns the flags for the new version.
	for name, choose := range map[string]func(in *installation, released rig.Program) []string{
		"a rollback to the built-in ones": func(in *installation, released rig.Program) []string {
			in.start(released, fewRoles)
			in.applyRules(countingRules)
			in.rollBack()
			return nil
		},
		"a file that is no longer given": func(in *installation, released rig.Program) []string {
			in.start(released, fewRoles, in.rulesFlag(countingRules))
			return nil
		},
		"a copy of the built-in ones": func(in *installation, released rig.Program) []string {
			flag := in.rulesFlag(builtinRules(in.T, released))
			in.start(released, fewRoles, flag)
			return []string{flag}
		},
	} {
		eachRelease(t, name, func(t *testing.T, released rig.Program) {
			in := onServers(t)
			flags := choose(in, released)
			before := in.liveRules()
			in.start(current, append(flags, fewRoles)...)
			assert.Equal(t, before, in.liveRules())
		})
	}
}

func TestRollbackReturnsToWhatWasLiveUnderTheRelease(t *testing.T) {
	t.Parallel()
	eachRelease(t, "serve", func(t *testing.T, released rig.Program) {
		in := onServers(t)
		in.start(released, fewRoles)
		in.applyRules(countingRules + "# 2")
		in.applyRules(countingRules + "# 3")
		require.Equal(t, 2, in.rollBack())
		in.applyRules(countingRules + "# 4")
		in.await("the audit trail has the last apply", func() bool { return len(items[struct{}](in, "/audit?subject=rules:4")) > 0 })

		in.start(current, fewRoles)
		assert.Equal(t, 4, in.liveRules().Version)
		assert.Equal(t, 2, in.rollBack())
		assert.Equal(t, 1, in.rollBack())
	})
}

// The first release stored such an order, could not announce it, and made it a dead letter too.
func TestAVerdictTooLargeForKafkaCanBeRepaired(t *testing.T) {
	t.Parallel()
	eachRelease(t, "serve", func(t *testing.T, released rig.Program) {
		rules := "rules:\n"
		for i := range 17 {
			rules += fmt.Sprintf("  - {name: rule-%d, when: product contains \"x\", points: 1}\n", i)
		}
		in := onServers(t)
		in.start(released, in.rulesFlag(rules))
		in.post("/orders", orderWith("large", "product", strings.Repeat("x", 62<<10)))
		before := decode[scored](in, in.must(http.MethodGet, "/orders/large", "", waitForVerdict))
		in.await("the order is handled", func() bool { return strings.Contains(string(in.get("/stats").body), `"lag":0`) })

		in.start(current)
		in.verify("--repair")
		assert.Contains(t, in.verify(), "No differences")
		assert.Equal(t, before, decode[scored](in, in.get("/orders/large")))
	})
}
