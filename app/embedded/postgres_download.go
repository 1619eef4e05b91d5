package embedded

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/xi2/xz"
)

const (
	defaultMajor = 17
	maxJarBytes  = 100 << 20 // three times the largest
)

// downloadPostgres returns the bin folder of a cached download. Major 0 is any.
func downloadPostgres(ctx context.Context, major int, log *slog.Logger) (string, error) {
	major = cmp.Or(major, defaultMajor)
	cache, err := downloadCache()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "postgresql-"+downloadVersions[major])
	bin := filepath.Join(home, "bin")

	// Several processes may download at once, as test packages do.
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(bin); err == nil {
		return bin, nil
	}
	r, err := findRelease(major, thisPlatform())
	if err != nil {
		return "", err
	}
	log.Info("downloading PostgreSQL", "version", r.version, "to", home)
	return bin, r.install(ctx, home)
}

func downloadCache() (string, error) {
	// Root's PostgreSQL runs as another user, who cannot enter root's home.
	base := "/var/cache"
	if os.Geteuid() != 0 {
		var err error
		base, err = os.UserCacheDir()
		if err != nil {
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

// install unpacks nothing unless the download has the pinned hash.
func (r release) install(ctx context.Context, home string) error {
	jar, err := fetch(ctx, r.url)
	if err != nil {
		return err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(jar))
	if hash != r.sha256 {
		return fmt.Errorf("refusing %s: its SHA-256 is %s, and should be %s", r.url, hash, r.sha256)
	}
	scratch := home + ".partial"
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := unpackJar(jar, scratch); err != nil {
		return err
	}
	if err := makeWorldReadable(scratch); err != nil {
		return err
	}
	return renameDurably(scratch, home)
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, resp.Status)
	}
	return io.ReadAll(io.LimitReader(resp.Body, maxJarBytes))
}

// unpackJar unpacks the one .txz archive that the jar holds.
func unpackJar(jar []byte, dir string) error {
	files, err := zip.NewReader(bytes.NewReader(jar), int64(len(jar)))
	if err != nil {
		return err
	}
	names, _ := fs.Glob(files, "*.txz") // Only a malformed pattern fails.
	if len(names) != 1 {
		return errors.New("the download does not hold one .txz archive")
	}
	compressed, err := files.Open(names[0])
	if err != nil {
		return err
	}
	defer compressed.Close()
	archive, err := xz.NewReader(compressed, 0)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = unpackEntry(header, entries, dir)
		}
		if err != nil {
			return err
		}
	}
}

func unpackEntry(header *tar.Header, content io.Reader, dir string) error {
	if !filepath.IsLocal(header.Name) {
		return fmt.Errorf("the download holds a file outside its folder: %s", header.Name)
	}
	path := filepath.Join(dir, header.Name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, path)
	case tar.TypeReg:
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
	return nil
}

// makeWorldReadable undoes a strict umask on the unpacked programs.
func makeWorldReadable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
