package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFailedWriteLeavesNoFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "case.tar.gz")
	full := errors.New("the disk is full")

	err := writeNewFile(name, func(out io.Writer) error {
		_, _ = io.WriteString(out, "half")
		return full
	})

	assert.ErrorIs(t, err, full)
	assert.NoFileExists(t, name)
}

func TestAnExistingFileStaysAsItIs(t *testing.T) {
	name := filepath.Join(t.TempDir(), "case.tar.gz")
	require.NoError(t, os.WriteFile(name, []byte("earlier"), 0o600))

	err := writeNewFile(name, func(io.Writer) error { return nil })

	assert.ErrorContains(t, err, "exists; remove it")
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Equal(t, "earlier", string(content))
}
