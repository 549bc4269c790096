package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openUnnamed fails without O_TMPFILE, which some file systems lack, or without /proc.
func openUnnamed(path string, perm fs.FileMode) (*os.File, error) {
	fd, err := unix.Open(folderOf(path), unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, uint32(perm))
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	if _, err := os.Stat(procPath(file)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func linkUnnamed(file *os.File, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, procPath(file), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return nil
}

func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }
