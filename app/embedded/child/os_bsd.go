//go:build unix && !linux

package child

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// macOS has no parent-death signal: an orphan lives until the next Start.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}

// startTimeOf returns when a process started, or "" if there is none with that id.
func startTimeOf(pid int) string {
	cmd := exec.Command("/bin/ps", "-o", "lstart=", "-p", strconv.Itoa(pid))
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}
