package embedded

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// makeFolder returns dir's absolute path. A new folder is private and hidden
// from Git, since it will hold secrets; an existing one is left as it is.
func makeFolder(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no data folder was given")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	_, statErr := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("make the data folder: %w", err)
	}
	if errors.Is(statErr, fs.ErrNotExist) {
		return dir, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
	return dir, nil
}

// loadOrCreateSecret returns the random secret stored at path, and creates it on first use.
func loadOrCreateSecret(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		var random [32]byte
		rand.Read(random[:])
		kept = []byte(hex.EncodeToString(random[:]) + "\n")
		err = writeDurably(path, kept)
	}
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(kept))
	if text == "" {
		return "", fmt.Errorf("%s is empty; restore it, or start again with a new data folder", path)
	}
	return text, nil
}

// writeDurably writes a file atomically and syncs it.
func writeDurably(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return renameDurably(file.Name(), path)
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// folderWithPassword makes a server's folder, and returns the password that is kept there.
func folderWithPassword(path string) (dir, password string, err error) {
	dir, err = makeFolder(path)
	if err != nil {
		return "", "", err
	}
	password, err = loadOrCreateSecret(filepath.Join(dir, "password"))
	return dir, password, err
}
