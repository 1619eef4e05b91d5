package child

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// These let the rest of Sluice build for Windows. Start fails in tryLock.

func tryLock(*os.File) (bool, error) {
	return false, errors.New("the embedded servers need Linux or macOS; on Windows use WSL or compose.yaml")
}

func attributes(*Account, syscall.Signal) *syscall.SysProcAttr { return nil }

func startTimeOf(int) string { return "" }

// Owner is the account that a file belongs to.
func Owner(fs.FileInfo) Account { return Account{} }
