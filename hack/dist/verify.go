package main

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/x509"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// verifyImage reads the tarball back, checks what the chart relies on, and runs the entrypoint if this machine can.
func verifyImage(ctx context.Context, file, version string) error {
	image, err := tarball.ImageFromPath(file, nil)
	if err != nil {
		return err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	files, err := extract(image)
	if err != nil {
		return err
	}
	switch {
	case config.Config.User != imageUser:
		return fmt.Errorf("runs as %q, not %s", config.Config.User, imageUser)
	case len(config.Config.Entrypoint) != 1:
		return fmt.Errorf("entrypoint %q is not one binary", config.Config.Entrypoint)
	case files["/tmp"].mode != 0o1777:
		return errors.New("/tmp is not writable by every user")
	case !x509.NewCertPool().AppendCertsFromPEM(files["/"+rootsPath].content):
		return errors.New("has no CA roots")
	}
	binary := files[config.Config.Entrypoint[0]]
	if err := checkStatic(binary.content); err != nil {
		return err
	}
	if config.OS != runtime.GOOS || config.Architecture != runtime.GOARCH {
		return nil
	}
	return checkVersion(ctx, binary, version)
}

// extract returns the image's files by absolute path.
func extract(image v1.Image) (_ map[string]entry, err error) {
	stream := mutate.Extract(image)
	defer func() { err = errors.Join(err, stream.Close()) }()

	files := map[string]entry{}
	for tr := tar.NewReader(stream); ; {
		header, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(tr)
		if err != nil {
			return nil, err
		}
		files[path.Join("/", header.Name)] = entry{header.Name, header.Mode, content}
	}
}

func checkStatic(binary []byte) error {
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return fmt.Errorf("read the entrypoint: %w", err)
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return errors.New("the entrypoint needs a dynamic loader, and the image has none")
		}
	}
	return nil
}

func checkVersion(ctx context.Context, binary entry, version string) (err error) {
	dir, err := os.MkdirTemp("", "poolforge-verify")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	file := filepath.Join(dir, "poolforge")
	if err := os.WriteFile(file, binary.content, os.FileMode(binary.mode).Perm()); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, file, "version")
	cmd.Env = []string{}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("poolforge version: %w\n%s", err, output)
	}
	if !strings.Contains(string(output), version) {
		return fmt.Errorf("poolforge version printed %q, not %s", output, version)
	}
	log.Printf("ran the image's binary: %s", bytes.TrimSpace(output))
	return nil
}
