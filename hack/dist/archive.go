package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// entry is a file in a tar stream, or a directory if its name ends in a slash.
type entry struct {
	name    string
	mode    int64
	content []byte
}

// writeTar records no owner and no time, so that the same input gives the same bytes.
func writeTar(w io.Writer, entries []entry) error {
	tw := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := tw.WriteHeader(header); err != nil {
			return err
		}
		if _, err := tw.Write(e.content); err != nil {
			return err
		}
	}
	return tw.Close()
}

// writeArchive packs the binary with whichever notices the source tree has.
func writeArchive(path, source string, binary []byte) error {
	entries := []entry{{"poolforge", 0o755, binary}}
	for _, name := range []string{"LICENSE", "NOTICE", "README.md"} {
		content, err := os.ReadFile(filepath.Join(source, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		entries = append(entries, entry{name, 0o644, content})
	}
	var archive bytes.Buffer
	zw := gzip.NewWriter(&archive)
	if err := errors.Join(writeTar(zw, entries), zw.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, archive.Bytes(), 0o644)
}

// writeChecksums writes the format that `sha256sum --check` reads.
func writeChecksums(path string, artifacts []string) error {
	var lines []byte
	for _, artifact := range artifacts {
		content, err := os.ReadFile(artifact)
		if err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%x  %s\n", sha256.Sum256(content), filepath.Base(artifact))
	}
	return os.WriteFile(path, lines, 0o644)
}
