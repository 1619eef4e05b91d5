//go:build unix

package child

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func attributes(as *Account, parentDeath syscall.Signal) *syscall.SysProcAttr {
	// Ctrl-C goes to the terminal's process group, and the servers must stay
	// up until their owner has drained.
	attr := &syscall.SysProcAttr{Setpgid: true}
	if as != nil {
		attr.Credential = &syscall.Credential{Uid: uint32(as.UID), Gid: uint32(as.GID)}
	}
	dieWithParent(attr, parentDeath)
	return attr
}

func tryLock(file *os.File) (bool, error) {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// Owner is the account that a file belongs to.
func Owner(info fs.FileInfo) Account {
	stat := info.Sys().(*syscall.Stat_t)
	return Account{UID: int(stat.Uid), GID: int(stat.Gid)}
}
