package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sluice/test/rig"
)

// build is a Sluice binary under test: the working tree's, or that of the commit given to --against.
type build struct {
	rig.Program
	// commit is the full hash. It is empty for the working tree.
	commit string
}

// buildAll compiles the working tree, and with --against also that commit, whose built-in rules both then use.
func (b *bench) buildAll(ctx context.Context) error {
	program, err := rig.Build(b.dir)
	if err != nil {
		return err
	}
	b.current = &build{Program: program}
	if b.Against == "" {
		return nil
	}
	b.other, err = b.buildCommit(ctx, b.Against)
	if err != nil {
		return fmt.Errorf("--against %s: %w", b.Against, err)
	}
	rules, err := b.other.Command("rules", "builtin").Output()
	if err != nil {
		return fmt.Errorf("read the built-in rules of %s: %w", b.Against, err)
	}
	b.sharedRules = filepath.Join(b.dir, "shared-rules.yaml")
	return os.WriteFile(b.sharedRules, rules, 0o600)
}

// buildCommit compiles a git revision, and keeps the binary in the user's cache folder for later runs.
func (b *bench) buildCommit(ctx context.Context, revision string) (*build, error) {
	commit, err := run(ctx, "", "git", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(cache, "sluice", "commits", commit, "sluice")
	built := &build{Program: rig.Program{Path: path}, commit: commit}
	if _, err := os.Stat(path); err == nil {
		return built, nil
	}
	fmt.Fprintln(os.Stderr, "building", revision)
	source, err := b.checkOut(ctx, commit)
	if err != nil {
		return nil, err
	}
	partial := fmt.Sprint(path, ".", os.Getpid())
	if _, err := run(ctx, source, "go", "build", "-buildvcs=false", "-o", partial, "."); err != nil {
		return nil, err
	}
	return built, os.Rename(partial, path)
}

// checkOut extracts a commit into a temporary folder, and returns the folder.
func (b *bench) checkOut(ctx context.Context, commit string) (string, error) {
	root, err := run(ctx, "", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return "", err
	}
	source := filepath.Join(b.dir, commit)
	if err := os.MkdirAll(source, 0o700); err != nil {
		return "", err
	}
	archive := source + ".tar"
	if _, err := run(ctx, root, "git", "archive", "--output", archive, commit); err != nil {
		return "", err
	}
	_, err = run(ctx, source, "tar", "-xf", archive)
	return source, err
}

// run runs a command in dir, and returns its trimmed standard output.
func run(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // lets it stop what it has started
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
