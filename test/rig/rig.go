// Package rig runs Sluice as its users do, in processes of its own, for the
// end-to-end tests, the benchmark and the fault campaign.
package rig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sluice/app/embedded/child"
)

// Program is a sluice binary and the settings to run it with.
type Program struct {
	Path string
	Env  []string
}

// Build compiles the product into dir. Flags go to go build.
func Build(dir string, flags ...string) (Program, error) {
	path := filepath.Join(dir, "sluice")
	out, err := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"sluice"})...).CombinedOutput()
	if err != nil {
		return Program{}, fmt.Errorf("go build: %w\n%s", err, out)
	}
	return Program{Path: path}, nil
}

// With returns the program with more variables, each as NAME=value.
func (p Program) With(env ...string) Program { return Program{p.Path, slices.Concat(p.Env, env)} }

// Command prepares one run, free of the caller's own SLUICE_ variables.
func (p Program) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.Path, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") })
	cmd.Env = slices.Concat(inherited, p.Env)
	return cmd
}

// NewKey makes an API key with the role in a database, which may be empty. Without a URL it is the program's own.
func (p Program) NewKey(databaseURL, role string) (string, error) {
	var complaint strings.Builder
	cmd := p.Command("keys", "create", "--role", role)
	if databaseURL != "" {
		cmd.Args = append(cmd.Args, "--database-url", databaseURL)
	}
	cmd.Stderr = &complaint
	key, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("sluice keys create: %w: %s", err, &complaint)
	}
	return strings.TrimSpace(string(key)), nil
}

// Process is a running sluice serve or sluice dev.
type Process struct {
	*child.Process
	URL string
	cmd *exec.Cmd
	log string
}

// Start runs the program on a free port, with its log in dir under name.
func (p Program) Start(dir, name string, args ...string) (*Process, error) {
	port, err := child.FreePort()
	if err != nil {
		return nil, err
	}
	return p.StartAt(fmt.Sprintf("127.0.0.1:%d", port), dir, name, args...)
}

// StartAt is Start on a given address.
func (p Program) StartAt(addr, dir, name string, args ...string) (*Process, error) {
	cmd := p.With("SLUICE_LISTEN=" + addr).Command(args...)
	process, err := child.Start(context.Background(), child.Spec{
		Dir: dir, Name: name, Cmd: cmd, StopSignal: syscall.SIGTERM, CrashSignal: syscall.SIGKILL,
	})
	return &Process{process, "http://" + addr, cmd, filepath.Join(dir, name+".log")}, err
}

// AwaitReady returns once /ready says so. On any error the process is gone.
func (p *Process) AwaitReady(ctx context.Context) error {
	return p.Await(ctx, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+"/ready", nil)
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	})
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log) // an unreadable log reads as empty
	return string(text)
}

// ExitCode is valid once Stop or Kill has returned.
func (p *Process) ExitCode() int { return p.cmd.ProcessState.ExitCode() }

// Self returns the running test binary as a Program, with variable set. A TestMain that
// sees the variable calls cli.Main, so tests need no second build of sluice.
func Self(variable string) Program {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return Program{Path: path, Env: []string{variable + "=1"}}
}
