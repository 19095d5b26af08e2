package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Root returns the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "hack", "tools.sh"))
		if err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the sandbox must run inside a checkout of Poolforge")
}

// Tool returns the path of a program such as "kubectl" or "helm": the one in .tools/bin, else the one on PATH.
func Tool(name string) (string, error) {
	root, err := Root()
	if err == nil {
		path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", name))
		if err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is missing: run hack/tools.sh", name)
	}
	return path, nil
}

// Binary returns the product's executable: $POOLFORGE_BINARY, else cmd/poolforge, built once per process.
func Binary() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	given := os.Getenv("POOLFORGE_BINARY")
	if given != "" {
		return filepath.Abs(given)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	// A fixed path lets the go command skip the link when nothing changed.
	path := filepath.Join(root, ".tools", "build", "poolforge")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/poolforge")
	build.Dir = root
	output, err := build.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build cmd/poolforge: %w\n%s", err, output)
	}
	return path, nil
})
