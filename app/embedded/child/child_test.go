//go:build unix

package child_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/embedded/child"
)

func start(t *testing.T, dir, script string) (*child.Process, *exec.Cmd) {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	process, err := child.Start(t.Context(), child.Spec{
		Dir: dir, Name: "server", Cmd: cmd, StopSignal: syscall.SIGTERM, CrashSignal: syscall.SIGKILL,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, process.Kill()) })
	return process, cmd
}

// stop returns the signal that ended the server: SIGTERM if it ran until now.
func stop(t *testing.T, process *child.Process, cmd *exec.Cmd) syscall.Signal {
	t.Helper()
	require.NoError(t, process.Stop())
	return cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
}

func TestAnOrphanIsEnded(t *testing.T) {
	dir := t.TempDir()
	orphan, cmd := start(t, dir, "exec sleep 600")

	start(t, dir, "exec sleep 600")

	assert.Equal(t, syscall.SIGKILL, stop(t, orphan, cmd))
}

func TestACopiedFolderSparesTheOriginalsServer(t *testing.T) {
	original, duplicate := t.TempDir(), t.TempDir()
	server, cmd := start(t, original, "exec sleep 600")
	require.NoError(t, os.CopyFS(duplicate, os.DirFS(original)))

	start(t, duplicate, "exec sleep 600")

	assert.Equal(t, syscall.SIGTERM, stop(t, server, cmd))
}

func TestAStrangerWithTheRecordedIDIsSpared(t *testing.T) {
	stranger, cmd := start(t, t.TempDir(), "exec sleep 600")
	dir := t.TempDir()
	start(t, dir, "exec sleep 1") // Holds the lock for a while.
	record := fmt.Appendf(nil, "%d\nanother time\n", stranger.PID())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "server.pid"), record, 0o600))

	start(t, dir, "exec sleep 600")

	assert.Equal(t, syscall.SIGTERM, stop(t, stranger, cmd))
}

func TestAFailedStartQuotesTheLog(t *testing.T) {
	process, _ := start(t, t.TempDir(), "echo no space left; exit 3")

	err := process.Await(t.Context(), func(context.Context) error { return errors.New("refused") })

	require.ErrorContains(t, err, "exit status 3")
	require.ErrorContains(t, err, "no space left")
}
