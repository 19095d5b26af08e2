// Package released builds the release that later commits must stay compatible with, from the clone's own history.
package released

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Commit is the first release.
const Commit = "2b4866f5706ca56bab7d5e35b89c0b4db041f5be"

// Tree is the source of one version, and the binary that was built from it.
type Tree struct {
	Dir    string
	Binary string
}

// CRDDir returns the directory of the version's CRDs.
func (t Tree) CRDDir() string { return filepath.Join(t.Dir, "deploy", "crds") }

// ChartDir returns the directory of the version's Helm chart.
func (t Tree) ChartDir() string { return filepath.Join(t.Dir, "deploy", "chart") }

// Build unpacks Commit into bin/released of the clone at root, and builds it. A later call reuses both.
func Build(ctx context.Context, root string) (Tree, error) {
	cache := filepath.Join(root, "bin", "released")
	tree := Tree{Dir: filepath.Join(cache, Commit), Binary: filepath.Join(cache, "poolforge")}
	if err := unpack(ctx, root, tree.Dir); err != nil {
		return Tree{}, err
	}
	// Without -trimpath, the dependencies come from the same build cache as those of the working tree.
	if err := run(ctx, tree.Dir, "go", "build", "-buildvcs=false", "-o", tree.Binary, "./cmd/poolforge"); err != nil {
		return Tree{}, fmt.Errorf("build the released commit: %w", err)
	}
	return tree, nil
}

// unpack writes the commit's files to dir, unless they are there already.
func unpack(ctx context.Context, root, dir string) error {
	_, err := os.Stat(dir)
	if err == nil {
		return nil
	}
	if err := run(ctx, root, "git", "cat-file", "-e", Commit+"^{commit}"); err != nil {
		return fmt.Errorf("this clone lacks the released commit %s; in a shallow clone, run `git fetch --unshallow`: %w", Commit, err)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return err
	}
	// The files get their final place last, so that an interrupted run leaves no half of a tree to be reused.
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "_unpacking-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := run(ctx, root, "git", "archive", "--prefix=tree/", "--output="+filepath.Join(scratch, "tree.tar"), Commit); err != nil {
		return err
	}
	if err := run(ctx, scratch, "tar", "-xf", "tree.tar"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, "tree"), dir)
}

func run(ctx context.Context, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, args[0], err, output)
	}
	return nil
}
