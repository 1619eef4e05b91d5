package embedded

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/app/embedded/child"
)

const oldestMajor = 14

// installPatterns are where packages put the server, often off PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) ((\d+)\S*)`)

// postgresPrograms is a folder that holds initdb and postgres.
type postgresPrograms struct {
	dir, version string
	major        int
	downloaded   bool
}

func (p postgresPrograms) path(program string) string { return filepath.Join(p.dir, program) }

func (p postgresPrograms) kind() string {
	if p.downloaded {
		return "PostgreSQL " + p.version + ", downloaded"
	}
	return "PostgreSQL " + p.version + ", installed"
}

// findPrograms returns a PostgreSQL that can open the cluster.
func (c *cluster) findPrograms(ctx context.Context, cfg PostgresConfig) (postgresPrograms, error) {
	for _, dir := range installedFolders(ctx) {
		found, err := c.inspect(ctx, dir)
		if err == nil && (found.major == c.major || c.major == 0 && found.major >= oldestMajor) {
			return found, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return postgresPrograms{}, err
	}
	missing := fmt.Sprintf("PostgreSQL %d or later is not installed", oldestMajor)
	if c.major != 0 {
		missing = fmt.Sprintf("the data in %s needs PostgreSQL %d, which is not installed", cfg.Dir, c.major)
	}
	if cfg.InstalledOnly {
		return postgresPrograms{}, fmt.Errorf("%s, and downloading is turned off", missing)
	}
	dir, err := downloadPostgres(ctx, c.major, orDiscard(cfg.Log))
	if err != nil {
		return postgresPrograms{}, fmt.Errorf("%s, and downloading it failed: %w", missing, err)
	}
	found, err := c.inspect(ctx, dir)
	if err != nil {
		return postgresPrograms{}, fmt.Errorf("%s, and the download in %s does not run here: %w", missing, dir, err)
	}
	found.downloaded = true
	return found, nil
}

// inspect runs the server as its own user, which also rules out client-only
// installs and those that only root can reach.
func (c *cluster) inspect(ctx context.Context, dir string) (postgresPrograms, error) {
	found := postgresPrograms{dir: dir}
	out, err := child.Output(c.command(ctx, found.path("postgres"), "--version"), c.account)
	if err != nil {
		return found, err
	}
	match := versionPattern.FindStringSubmatch(out)
	if match == nil {
		return found, fmt.Errorf("no version in %q", out)
	}
	found.version = match[1]
	found.major, err = strconv.Atoi(match[2])
	return found, err
}

// installedFolders lists candidates: the user's own choice, then the newest.
func installedFolders(ctx context.Context) []string {
	var dirs []string
	if path, err := exec.LookPath("postgres"); err == nil {
		dirs = append(dirs, filepath.Dir(path))
	}
	if out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	for _, pattern := range installPatterns {
		matches, _ := filepath.Glob(pattern) // Only a malformed pattern fails.
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	return dirs
}
