//go:build real && linux

package postgres

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/middleware/fault"
	"sluice/test/servers"
)

func TestPostgresStopAgainstWraparoundIsAnOutage(t *testing.T) {
	t.Parallel()
	slots := map[string]string{"wal_level": "logical", "max_wal_senders": "1"}
	server := servers.OwnPostgres(t, servers.PostgresOptions{Real: true, Parameters: slots})
	db, err := sql.Open("pgx", server.URL())
	require.NoError(t, err)
	defer db.Close()
	db.SetMaxIdleConns(0)
	data, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", server.PID()))
	require.NoError(t, err)
	var bin string
	// The forgotten slot keeps autovacuum from preventing the wraparound.
	require.NoError(t, db.QueryRow(`SELECT setting
		FROM pg_config, pg_create_logical_replication_slot('forgotten', 'pgoutput') WHERE name = 'BINDIR'`).Scan(&bin))
	require.NoError(t, server.Stop())

	// The next transaction id moves to the last segment of the commit log before the wraparound.
	const segment, idsPerSegment, segmentBytes = 2047, 1 << 20, 256 << 10
	folder, err := os.Open(data)
	require.NoError(t, err)
	defer folder.Close()
	info, err := folder.Stat()
	require.NoError(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	commitLog := filepath.Join(data, "pg_xact", fmt.Sprintf("%04X", segment))
	require.NoError(t, os.WriteFile(commitLog, make([]byte, segmentBytes), 0o600))
	require.NoError(t, os.Chown(commitLog, int(owner.Uid), int(owner.Gid)))
	reset := exec.CommandContext(t.Context(), filepath.Join(bin, "pg_resetwal"), "-x", strconv.Itoa(segment*idsPerSegment), "/proc/self/fd/3")
	reset.ExtraFiles = []*os.File{folder} // its owner may not enter the folders above it
	if os.Geteuid() == 0 {
		reset.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}
	}
	out, err := reset.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, server.Start())

	_, err = db.Exec(`CREATE TABLE orders ()`)
	require.ErrorContains(t, err, "wraparound")
	assert.True(t, fault.IsOutage(Classify(err)))
	assert.False(t, fault.IsPermanent(Classify(err)))
}
