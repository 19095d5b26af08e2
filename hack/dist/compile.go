package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

func parsePlatforms(targets []string) ([]platform, error) {
	if len(targets) == 0 {
		return nil, errors.New("name at least one platform, such as linux/amd64")
	}
	var platforms []platform
	for _, target := range targets {
		goos, arch, _ := strings.Cut(target, "/")
		if (goos != "linux" && goos != "darwin") || arch == "" {
			return nil, fmt.Errorf("platform %q is not linux/ARCH or darwin/ARCH", target)
		}
		platforms = append(platforms, platform{goos, arch})
	}
	return platforms, nil
}

// compile returns the static binary.
func (r release) compile(ctx context.Context, p platform) (_ []byte, err error) {
	dir, err := os.MkdirTemp("", "poolforge-dist")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	path := filepath.Join(dir, "poolforge")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath",
		"-ldflags", "-s -w -X main.version="+r.version, "-o", path, "./cmd/poolforge")
	cmd.Dir = r.source
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return os.ReadFile(path)
}
