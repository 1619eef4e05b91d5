//go:build real

// Package upgrade checks that this version opens what each released version stored.
// It builds the releases from git, so it needs a full clone.
package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/cli"
	"sluice/test/rig"
	"sluice/test/servers"
)

// releases are the commits that users may be running. Add a line for each new one.
var releases = []string{
	"6d72429",
}

// The test binary stands in for the current sluice, so that needs no second build.
const beSluice = "UPGRADE_BE_SLUICE"

var current rig.Program

func TestMain(m *testing.M) {
	if os.Getenv(beSluice) != "" {
		cli.Main()
		return
	}
	current = rig.Self(beSluice)
	servers.Main(m)
}

// eachRelease runs test on every release's program, in parallel.
func eachRelease(t *testing.T, name string, test func(t *testing.T, released rig.Program)) {
	for _, commit := range releases {
		t.Run(commit+"/"+name, func(t *testing.T) {
			t.Parallel()
			test(t, build(t, commit))
		})
	}
}

var building sync.Mutex

// build compiles a commit, and keeps the binary in the user's cache for later runs.
func build(t *testing.T, commit string) rig.Program {
	building.Lock()
	defer building.Unlock()
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	program := rig.Program{Path: filepath.Join(cache, "sluice", "releases", commit, "sluice")}
	if _, err := os.Stat(program.Path); err == nil {
		return program
	}
	run := func(dir, name string, args ...string) {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "building release %s: %s: %s", commit, cmd, out)
	}
	source := t.TempDir()
	archive, unfinished := filepath.Join(source, "source.tar"), program.Path+".partial"
	run("../..", "git", "archive", "--output", archive, commit)
	run(source, "tar", "-xf", archive)
	run(source, "go", "build", "-buildvcs=false", "-o", unfinished, ".")
	require.NoError(t, os.Rename(unfinished, program.Path))
	return program
}
