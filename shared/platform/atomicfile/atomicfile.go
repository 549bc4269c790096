// Package atomicfile writes files that appear whole or not at all, even if the
// process is killed or the power fails.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Draft is a file that gets its name at Commit. On Linux it has none until then,
// so a killed process leaves nothing. Elsewhere it is a hidden file beside path.
type Draft struct {
	path string
	file *os.File
	// temporary is empty while the file has no name.
	temporary string
	writeErr  error
}

// Create begins a new file. It fails with fs.ErrExist if path is taken.
func Create(path string, perm fs.FileMode) (*Draft, error) {
	switch _, err := os.Lstat(path); {
	case err == nil:
		return nil, &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	case path == "" || !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	if file, err := openUnnamed(path, perm); err == nil {
		return &Draft{path: path, file: file}, nil
	}
	return createNamed(path, perm)
}

func createNamed(path string, perm fs.FileMode) (*Draft, error) {
	temporary := folderOf(path) + ".lockstep-" + rand.Text() + ".partial"
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	return &Draft{path: path, file: file, temporary: temporary}, nil
}

// Write implements io.Writer. After an error, Commit fails too.
func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	d.writeErr = cmp.Or(d.writeErr, err)
	return n, err
}

// Commit gives the file its name, or fails with fs.ErrExist if that has been taken meanwhile.
func (d *Draft) Commit() error {
	defer d.Discard()
	if d.temporary == "" {
		return d.publish(func() error { return linkUnnamed(d.file, d.path) })
	}
	return d.publishNamed(renameUnlessTaken)
}

// Discard removes a draft that was not committed.
func (d *Draft) Discard() {
	_ = d.file.Close()
	if d.temporary != "" {
		_ = os.Remove(d.temporary)
	}
}

func (d *Draft) publish(name func() error) error {
	if err := cmp.Or(d.writeErr, d.file.Sync()); err != nil {
		return err
	}
	if err := name(); err != nil {
		return err
	}
	return syncFolder(folderOf(d.path))
}

func (d *Draft) publishNamed(rename func(from, to string) error) error {
	return d.publish(func() error {
		if err := d.file.Close(); err != nil { // Windows cannot rename an open file.
			return err
		}
		return rename(d.temporary, d.path)
	})
}

// WriteNew makes a file, or fails with fs.ErrExist. Of several writers, one wins.
func WriteNew(path string, data []byte, perm fs.FileMode) error {
	d, err := Create(path, perm)
	if err != nil {
		return err
	}
	_, _ = d.Write(data) // Commit reports the error.
	return d.Commit()
}

// Write makes a file, and replaces whatever has its name.
func Write(path string, data []byte, perm fs.FileMode) error {
	return replace(path, data, perm, func(*os.File) error { return nil })
}

// Rewrite replaces the content of a file, and keeps its owner, its mode and any
// symbolic link to it.
func Rewrite(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return replace(path, data, 0o600, func(next *os.File) error { return copyAccess(path, next) })
}

func replace(path string, data []byte, perm fs.FileMode, prepare func(*os.File) error) error {
	d, err := createNamed(path, perm) // Only a rename replaces in one step, and it needs a name.
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := prepare(d.file); err != nil {
		return err
	}
	_, _ = d.Write(data) // publish reports the error.
	return d.publishNamed(os.Rename)
}

// renameUnlessTaken may leave the old name too. A link never replaces a file; where
// there are no links, as on FAT, it checks the name before the rename.
func renameUnlessTaken(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or[error](err, &fs.PathError{Op: "create", Path: to, Err: fs.ErrExist})
	}
	return os.Rename(from, to)
}

// folderOf ends in a separator. Unlike filepath.Dir, it leaves "link/.." to the system.
func folderOf(path string) string {
	folder, _ := filepath.Split(path)
	return cmp.Or(folder, "."+string(filepath.Separator))
}

// syncFolder makes a new name survive a power cut, where the system can.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	// A drop folder is not readable, and some network file systems cannot flush one.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
