package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	pgdownload "github.com/fergusstrange/embedded-postgres"
	"github.com/gofrs/flock"
)

const defaultMajor = 17

var downloadable = map[int]pgdownload.PostgresVersion{
	14: pgdownload.V14, 15: pgdownload.V15, 16: pgdownload.V16, 17: pgdownload.V17, 18: pgdownload.V18,
}

// downloadPostgres returns the bin folder of a cached download. Major 0 is any.
func downloadPostgres(ctx context.Context, major int, log *slog.Logger) (string, error) {
	version, ok := downloadable[cmp.Or(major, defaultMajor)]
	if !ok {
		return "", fmt.Errorf("no download of version %d is known", major)
	}
	cache, err := downloadCache()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "postgresql-"+string(version))
	bin := filepath.Join(home, "bin")

	// Test packages run side by side, and all want it at once.
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	if _, err := os.Stat(bin); err == nil {
		return bin, lock.Unlock()
	}
	log.Info("downloading PostgreSQL, once", "version", string(version), "to", home)
	done := make(chan error, 1)
	go func() { done <- errors.Join(unpack(version, home), lock.Unlock()) }() // The library takes no context.
	select {
	case err := <-done:
		return bin, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func downloadCache() (string, error) {
	// Root's PostgreSQL runs as another user, who cannot enter root's home.
	base := "/var/cache"
	if os.Geteuid() != 0 {
		var err error
		if base, err = os.UserCacheDir(); err != nil {
			return "", err
		}
	}
	cache := filepath.Join(base, "sluice")
	if _, err := os.Stat(cache); err == nil {
		return cache, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	return cache, os.Chmod(cache, 0o755) // Whatever the umask.
}

func unpack(version pgdownload.PostgresVersion, home string) error {
	scratch := home + ".partial"
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	// The library only downloads as part of Start, which also wipes its data
	// path and leaves a daemon behind. So it sees only scratch folders, and an
	// encoding that stops it at initdb, right after unpacking.
	unpacked := filepath.Join(scratch, "unpacked")
	err := pgdownload.NewDatabase(pgdownload.DefaultConfig().
		Version(version).Port(0).Logger(io.Discard).Encoding("stop-before-initdb").
		CachePath(filepath.Join(scratch, "archive")).
		RuntimePath(filepath.Join(scratch, "runtime")).
		BinariesPath(unpacked)).Start()
	if err != nil && !strings.HasPrefix(err.Error(), "unable to init database") {
		return err
	}
	if err := shareWithEveryone(unpacked); err != nil {
		return err
	}
	return renameDurably(unpacked, home)
}

// shareWithEveryone undoes a strict umask on the unpacked programs.
func shareWithEveryone(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
