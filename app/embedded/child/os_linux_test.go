package child_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

func TestAServerDiesWithItsOwner(t *testing.T) {
	const variable = "CHILD_TEST_OWNER_DIR"
	if dir := os.Getenv(variable); dir != "" {
		start(t, dir, "exec sleep 60")
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	dir := t.TempDir()
	owner := exec.Command(os.Args[0], fmt.Sprintf("-test.run=^%s$", t.Name()))
	owner.Env = append(os.Environ(), variable+"="+dir)
	require.ErrorContains(t, owner.Run(), "killed")
	require.FileExists(t, filepath.Join(dir, "server.pid"))

	lock := flock.New(filepath.Join(dir, "server.lock"))
	defer lock.Close()
	require.Eventually(t, func() bool {
		free, _ := lock.TryLock()
		return free
	}, 30*time.Second, 10*time.Millisecond)
}
