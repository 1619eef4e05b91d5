//go:build real

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const prometheusFolder = "../../docs/deploy/prometheus"

func succeeds(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command, out)
}

func TestTheAlertsFireWhenTheyShouldAndOnlyThen(t *testing.T) {
	t.Parallel()
	succeeds(t, prometheusFolder, "promtool", "check", "config", "prometheus.yml")
	succeeds(t, prometheusFolder, "promtool", "test", "rules", "alerts_test.yml")
}

func TestComposeAcceptsEveryProfile(t *testing.T) {
	t.Parallel()
	command := []string{"docker-compose"}
	for _, service := range composeServices(t) {
		for _, profile := range service.Profiles {
			command = append(command, "--profile", profile)
		}
	}
	succeeds(t, "../..", append(command, "config", "--quiet")...)
}

// promQuery is an expression, and the text that is filled in from its labels.
type promQuery struct {
	Expr, Record string
	Legend       string `yaml:"legendFormat"`
	Annotations  struct{ Summary string }
}

var (
	promMatcher = regexp.MustCompile(`\w+="[^"]*"`)
	promLiteral = regexp.MustCompile(`"[^"]*"|\[\w+\]|\b\d[\w.]*|\b(by|on|group_left|and|or|unless|offset)\b|\w+\(|\b(sum|min|max|count) `)
	promName    = regexp.MustCompile(`[\w:]+`)
	promFilled  = regexp.MustCompile(`\{\{(\w+)\}\}|\$labels\.(\w+)`)
)

func TestTheDashboardAndTheAlertsNameOnlyWhatExists(t *testing.T) {
	_, n := running(t)
	n.score(`"customer":"a","price":1`)
	eventually(t, "payments are counted", func() bool { _, ok := n.scrape()[`sluice_payments_open{status="held"}`]; return ok })
	pairs := map[string][]string{"up": nil} // each metric's label="value"
	for series := range n.scrape() {
		name, labels, _ := strings.Cut(series, "{")
		pairs[name] = append(pairs[name], promMatcher.FindAllString(labels, -1)...)
	}

	rules := readYAML[struct{ Groups []struct{ Rules []promQuery } }](t, filepath.Join(prometheusFolder, "alerts.yml"))
	queries := rules.Groups[0].Rules
	for _, panel := range readYAML[struct {
		Panels []struct{ Targets []promQuery }
	}](t, "../../docs/deploy/grafana/dashboards/sluice.json").Panels {
		queries = append(queries, panel.Targets...)
	}
	require.Greater(t, len(queries), 30)

	asRules := "groups:\n- name: all\n  rules:\n"
	for i, q := range queries {
		expr := strings.ReplaceAll(q.Expr, "$__rate_interval", "1m")
		asRules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, expr)
		names := promName.FindAllString(promLiteral.ReplaceAllString(expr, " "), -1)
		for _, filled := range promFilled.FindAllStringSubmatch(q.Legend+q.Annotations.Summary, -1) {
			names = append(names, filled[1]+filled[2])
		}
		known := []string{`job="sluice"`, `instance=""`, `service=""`} // from the scrape configuration
		for _, name := range names {
			known = append(known, pairs[name]...)
		}
		for _, name := range names {
			_, isMetric := pairs[name]
			isLabel := slices.ContainsFunc(known, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
			assert.True(t, isMetric || isLabel, "%s is neither a metric nor a label of one in %s", name, expr)
		}
		assert.Subset(t, known, promMatcher.FindAllString(expr, -1), expr)
		pairs[q.Record] = nil
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "all.yml"), []byte(asRules), 0o600))
	succeeds(t, dir, "promtool", "check", "rules", "all.yml")
}
