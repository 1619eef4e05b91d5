//go:build real

package manual

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"

	"sluice/test/rig"
)

// releasedCommit has the manual whose examples must go on working.
const releasedCommit = "6d72429"

var (
	goExample   = regexp.MustCompile("(?s)```go\n(.*?)```")
	signalRules = regexp.MustCompile("(?s)```yaml\n([^`]*signal: ip_risk.*?)```")
)

// knownExample says how to build one example. A new one needs a row below, and a test that runs it.
type knownExample struct {
	name    string // of its package
	marker  string // text that only this example has
	wrapper string // its template in testdata/wrappers.tmpl
}

var knownExamples = []knownExample{
	{"receipts", `Name: "receipts"`, "program"},
	{"warehouse", `Name: "warehouse"`, "program"},
	{"loyalty", `Name: "loyalty"`, "handler"},
	{"signal", `Name: "ip_risk"`, "signal"},
	{"test", "apptest.Start(", "test"},
	{"webhook", "standardwebhooks.", "verifier"},
}

// shop is a module outside the repository that holds the examples, each in a package of its own.
type shop struct {
	dir     string
	sources map[string]string // by package, such as released/receipts
}

// buildShop links all examples into one binary, because each link of Sluice takes seconds.
func buildShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{dir: t.TempDir(), sources: map[string]string{}}
	s.addExamples(t, "released", releasedManual(t))
	s.addExamples(t, "present", strings.Join(slices.Collect(maps.Values(readFiles(t, ".md"))), "\n"))

	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	s.write(t, "go.mod", "module shop\n\ngo 1.26.0\n")
	// A workspace reuses the checkout's compiled packages, which a replace directive would compile again under -trimpath.
	run(t, s.dir, "go", "work", "init", ".", checkout)
	s.write(t, "shop_test.go", readFile(t, "testdata/shop_test.go"))
	run(t, s.dir, "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", s.binary())
	return s
}

// releasedManual returns the text of all the released pages.
func releasedManual(t *testing.T) string {
	t.Helper()
	pages := strings.Fields(run(t, root, "git", "grep", "-l", "```go", releasedCommit, "--", "*.md"))
	return run(t, root, "git", append([]string{"show"}, pages...)...)
}

func (s *shop) addExamples(t *testing.T, version, manual string) {
	t.Helper()
	wrappers := template.Must(template.ParseFiles("testdata/wrappers.tmpl"))
	for _, match := range goExample.FindAllStringSubmatch(manual, -1) {
		source := match[1]
		i := slices.IndexFunc(knownExamples, func(e knownExample) bool { return strings.Contains(source, e.marker) })
		require.NotEqual(t, -1, i, "this example is not in knownExamples:\n%s", source)
		pkg := version + "/" + knownExamples[i].name
		require.NotContains(t, s.sources, pkg, "two examples have the same marker")
		s.sources[pkg] = source

		// A package main cannot be imported, so a program's package clause is the one line that is replaced.
		var file strings.Builder
		require.NoError(t, wrappers.ExecuteTemplate(&file, knownExamples[i].wrapper, strings.TrimPrefix(source, "package main\n")))
		s.write(t, pkg+"/example.go", file.String())
	}
	rules := signalRules.FindStringSubmatch(manual)
	require.NotNil(t, rules, "the %s manual has no rules that read its signal", version)
	s.write(t, version+"/signal.yaml", rules[1])
}

func (s *shop) binary() string { return filepath.Join(s.dir, "shop") }

// program returns the binary, set to run one example's main function.
func (s *shop) program(pkg string) rig.Program {
	return rig.Program{Path: s.binary(), Env: []string{"SHOP_PROGRAM=" + pkg}}
}

func (s *shop) write(t *testing.T, name, text string) {
	t.Helper()
	file := filepath.Join(s.dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	return output(t, cmd)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", cmd, out)
	return string(out)
}
