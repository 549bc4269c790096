package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"time"
)

// member is a file in an archive. It has no owner, and its mode does not
// depend on the system or the umask of whoever builds.
type member struct {
	path    string
	mode    fs.FileMode
	content []byte
}

func writeTarGz(out io.Writer, members []member) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	for _, m := range members {
		header := tar.Header{Name: m.path, Mode: int64(m.mode), Size: int64(len(m.content)), ModTime: time.Now().Truncate(time.Second)}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := archive.Write(m.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(out io.Writer, members []member) error {
	archive := zip.NewWriter(out)
	for _, m := range members {
		header := zip.FileHeader{Name: m.path, Method: zip.Deflate, Modified: time.Now()}
		header.SetMode(m.mode)
		file, err := archive.CreateHeader(&header)
		if err != nil {
			return err
		}
		if _, err := file.Write(m.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
