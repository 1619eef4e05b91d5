package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"sluice/app/embedded/child"
)

const dataFolder = "data"

// nobody runs PostgreSQL for root, which PostgreSQL refuses to run as.
var nobody = child.Account{UID: 65534, GID: 65534}

// cluster is PostgreSQL's folder, the only one that its user may enter.
type cluster struct {
	// root keeps symbolic links made by that user from leading out of the folder.
	root *os.Root
	// handle is inherited by PostgreSQL's programs; see serverPath.
	handle *os.File
	// account is nil unless we are root.
	account *child.Account
	// major is the version that made the data, or 0 if there is none yet.
	major int
}

func openCluster(dir string) (*cluster, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	handle, err := root.Open(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	c := &cluster{root: root, handle: handle}
	if err := errors.Join(c.chooseAccount(), c.readMajor()); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) close() {
	c.handle.Close()
	c.root.Close()
}

func (c *cluster) chooseAccount() error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := c.handle.Stat()
	if err != nil {
		return err
	}
	if owner := child.Owner(info); owner.UID != 0 {
		c.account = &owner
		return nil
	}
	// The folder is new, or root copied it. The folder itself is chowned last,
	// so that an interrupted change of owner is repeated.
	c.account = &nobody
	err = fs.WalkDir(c.root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return c.root.Lchown(name, nobody.UID, nobody.GID)
	})
	if err != nil {
		return err
	}
	return c.handle.Chown(nobody.UID, nobody.GID)
}

func (c *cluster) readMajor() error {
	if _, err := c.root.Stat(dataFolder); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	text, err := c.root.ReadFile(filepath.Join(dataFolder, "PG_VERSION"))
	if err == nil {
		c.major, err = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	if err != nil {
		return fmt.Errorf("%s is not a PostgreSQL cluster: %w", filepath.Join(c.root.Name(), dataFolder), err)
	}
	return nil
}

// serverPath returns the path by which PostgreSQL's programs reach a file of the cluster. On Linux it goes through
// the inherited handle, so it needs no permission on the parent folders, such as /root, and is always short.
func (c *cluster) serverPath(name string) string {
	if runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return filepath.Join(c.root.Name(), name)
}

func (c *cluster) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{c.handle}
	// Our environment may hold secrets, and PG* variables meant for other servers.
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// initialize runs initdb in a temporary folder and renames it, so that an
// interrupted first start leaves nothing that looks like data.
func (c *cluster) initialize(ctx context.Context, programs postgresPrograms, password string) error {
	const draft, passwordFile = "draft", "draft.password"
	if err := c.root.RemoveAll(draft); err != nil {
		return err
	}
	if err := c.writeFile(passwordFile, []byte(password)); err != nil {
		return err
	}
	initdb := c.command(ctx, programs.path("initdb"),
		"--pgdata", c.serverPath(draft), "--pwfile", c.serverPath(passwordFile),
		"--username", databaseName, "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
	_, err := child.Output(initdb, c.account)
	if err := errors.Join(err, c.root.Remove(passwordFile)); err != nil {
		return err
	}
	return renameDurably(filepath.Join(c.root.Name(), draft), filepath.Join(c.root.Name(), dataFolder))
}

func (c *cluster) writeFile(name string, content []byte) error {
	if err := c.root.WriteFile(name, content, 0o600); err != nil || c.account == nil {
		return err
	}
	return c.root.Lchown(name, c.account.UID, c.account.GID)
}

// clearStaleLock removes the lock file of a server that has exited. PostgreSQL would
// mistake a zombie, or another process with the same id, for that server.
func (c *cluster) clearStaleLock(exitedPID int) error {
	name := filepath.Join(dataFolder, "postmaster.pid")
	if text, _ := c.root.ReadFile(name); strings.HasPrefix(string(text), strconv.Itoa(exitedPID)+"\n") {
		return c.root.Remove(name)
	}
	return nil
}
