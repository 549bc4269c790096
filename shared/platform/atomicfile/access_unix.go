//go:build unix

package atomicfile

import (
	"errors"
	"os"
	"syscall"
)

// copyAccess keeps the file readable by the server when root edits it.
func copyAccess(from string, to *os.File) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return errors.New("the file has no owner")
	}
	return errors.Join(to.Chown(int(owner.Uid), int(owner.Gid)), to.Chmod(info.Mode().Perm()))
}
