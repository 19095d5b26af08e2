package released

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCloneWithoutTheCommitIsToldWhatToDo(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, run(t.Context(), root, "git", "init"))

	_, err := Build(t.Context(), root)

	require.ErrorContains(t, err, "lacks the released commit "+Commit)
	require.ErrorContains(t, err, "git fetch --unshallow")
}
