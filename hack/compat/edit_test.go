package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox/released"
)

// edit is a change to a sample, and the findings that it must yield. No findings means that it is compatible.
type edit struct {
	name     string
	from, to string
	want     []string
}

func (e edit) apply(t *testing.T, sample string) string {
	require.Contains(t, sample, e.from)
	return strings.ReplaceAll(sample, e.from, e.to)
}

// files holds the contents of a tree, by path.
type files map[string]string

func (f files) write(t *testing.T) released.Tree {
	dir := t.TempDir()
	for name, content := range f {
		file := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o750))
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	}
	return released.Tree{Dir: dir}
}

func TestOnlyAWholeLineAcceptsAFinding(t *testing.T) {
	found := []string{"a: removed", "b: removed", "c: removed"}
	require.Equal(t, []string{"b: removed", "c: removed"}, withoutAccepted(found, "# b: removed\na: removed\nc\n"))
}
