package e2e

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readYAML[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	// Without the option, the library refuses a key that overrides one merged by <<.
	require.NoError(t, yaml.UnmarshalWithOptions(text, &value, yaml.AllowDuplicateMapKey()))
	return value
}

type composeService struct {
	Image                    string
	Profiles, Command, Ports []string
	Environment              map[string]string
}

func composeServices(t *testing.T) map[string]composeService {
	return readYAML[struct{ Services map[string]composeService }](t, "../../compose.yaml").Services
}

func TestComposePublishesNothingWithADefaultPasswordAndOnlyTheProxyBeyondLoopback(t *testing.T) {
	services := composeServices(t)
	require.NotEmpty(t, services["api"].Ports)
	for name, service := range services {
		for _, port := range service.Ports {
			assert.True(t, name == "caddy" || strings.HasPrefix(port, "127.0.0.1:"), "%s publishes %s", name, port)
			if service.Image != "" { // Sluice only presents the others' passwords
				assert.NotRegexp(t, `PASSWORD:-[^}]`, fmt.Sprint(service.Environment, service.Command), name)
			}
		}
	}
}

func TestComposesAPIAndWorkerDoAllTheWorkBetweenThem(t *testing.T) {
	t.Parallel()
	s, services := newSystem(t, addresses{}), composeServices(t)
	help := s.exits(0, sluice, "serve", "--help")
	for variable := range maps.Keys(services["ledger"].Environment) {
		assert.Contains(t, help, "$"+variable+")")
	}
	s.program = s.program.With("SLUICE_PAYMENT_PROVIDER=wallet")
	n := s.serve(services["api"].Command[1:]...)
	hook := n.addEndpoint(200, "")
	s.serve(services["worker"].Command[1:]...)
	n.fund("a", "USD", "5")
	s.produce(record("a", "not an order"))
	assert.Equal(t, "completed", n.paid(n.score(`"customer":"a","price":1`).ID).Status)
	hook.await(t, 2)
	n.settle(1, 1)
	eventually(t, "the audit trail is written", func() bool { return s.count("audit.events") > 0 })
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	printed := func(env string, args ...string) string {
		out, code := run(t, sluice.With(env), args...)
		require.Zero(t, code, out)
		return out
	}
	assert.Regexp(t, `^sluice \S+ \(go1\S+, \w+/\w+\)\n$`, printed("SLUICE_VERSION=v9", "--version"))
	assert.Contains(t, printed("SLUICE_JSON=true", "version"), `"version": "`)
	assert.Equal(t, "replay\n", printed("COMP_LINE=sluice dlq rep"))
	assert.ElementsMatch(t, []string{"--trace-url", "--trace-ratio"}, strings.Fields(printed("COMP_LINE=sluice serve --trace")))
	for _, shell := range []string{"bash", "zsh", "fish"} {
		assert.Contains(t, printed("COMP_LINE=", "completion", "--code", shell), "complete -")
	}
}
