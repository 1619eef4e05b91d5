package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Scratch returns an empty, locked data folder inside another. It deletes what an earlier run left there.
func Scratch(within, name string) (dir string, release func() error, err error) {
	_, err = makeFolder(within)
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(within, name)
	lock := flock.New(dir + ".lock")
	// The lock file remains after a run, and shows that Sluice made the folder and may delete it.
	if _, err := os.Stat(lock.Path()); err != nil {
		if _, err := os.Lstat(dir); err == nil {
			return "", nil, fmt.Errorf("%s was not made by Sluice for its %s; move it, or choose another folder with --data", dir, name)
		}
	}
	locked, err := lock.TryLock()
	switch {
	case err != nil:
		return "", nil, fmt.Errorf("lock %s: %w", dir, err)
	case !locked:
		return "", nil, fmt.Errorf("%s is in use by another Sluice; stop that one, or choose another folder with --data", dir)
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", nil, errors.Join(err, lock.Unlock())
	}
	return dir, lock.Unlock, nil
}
