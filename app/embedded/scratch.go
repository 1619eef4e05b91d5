package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Scratch returns an empty data folder that lies within another and shares
// nothing with it. What its last user left there is deleted.
func Scratch(within, name string) (dir string, release func() error, err error) {
	_, err = makeFolder(within)
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(within, name)
	lock := flock.New(dir + ".lock")
	// The lock file outlasts its holder, and shows that the folder is ours to delete.
	if _, err := os.Stat(lock.Path()); err != nil {
		if _, err := os.Lstat(dir); err == nil {
			return "", nil, fmt.Errorf("%s was not made by Sluice for its %s; move it, or choose another folder with --data", dir, name)
		}
	}
	switch locked, err := lock.TryLock(); {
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
