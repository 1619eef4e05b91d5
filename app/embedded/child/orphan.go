package child

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// acquireLock ends any orphaned server, and returns the folder's lock and the previous server's process id.
//
// A server and all that it forks inherit the locked file, so the lock is held
// exactly as long as any of them lives. That is what tells an orphan of this
// folder from the running server of a folder that this one was copied from.
func acquireLock(ctx context.Context, spec Spec) (lock *os.File, previousPID int, err error) {
	lock, err = os.OpenFile(spec.path(".lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, 0, err
	}
	pid, started := readPIDFile(spec)
	free, err := tryLock(lock)
	for _, signal := range []syscall.Signal{spec.CrashSignal, syscall.SIGKILL} {
		if free || err != nil {
			break
		}
		signalIfSame(pid, started, signal)
		free, err = awaitLock(ctx, lock)
	}
	if err == nil && !free {
		err = fmt.Errorf("an earlier %s is still running; end the process that has %s open", spec.Name, lock.Name())
	}
	if err != nil {
		lock.Close()
		return nil, 0, err
	}
	return lock, pid, nil
}

func awaitLock(ctx context.Context, lock *os.File) (bool, error) {
	for deadline := time.Now().Add(crashTimeout); time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(pollInterval):
		}
		if free, err := tryLock(lock); free || err != nil {
			return free, err
		}
	}
	return false, nil
}

// signalIfSame signals a process only if its start time matches, since process ids are reused.
func signalIfSame(pid int, started string, signal syscall.Signal) {
	if pid <= 0 {
		return
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if started != "" && startTimeOf(pid) == started {
		_ = process.Signal(signal) // The lock shows whether it worked.
	}
	_ = process.Release()
}

func writePIDFile(spec Spec, pid int) error {
	return os.WriteFile(spec.path(".pid"), fmt.Appendf(nil, "%d\n%s\n", pid, startTimeOf(pid)), 0o600)
}

// readPIDFile returns zero values for a missing or incomplete file.
func readPIDFile(spec Spec) (pid int, started string) {
	record, _ := os.ReadFile(spec.path(".pid"))
	first, rest, _ := strings.Cut(string(record), "\n")
	pid, _ = strconv.Atoi(first)
	return pid, strings.TrimSpace(rest)
}
