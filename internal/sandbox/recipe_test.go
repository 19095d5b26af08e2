package sandbox

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The recipe runs only in `make test-postgres`, so this is what notices an edit that parts the page from it.
func TestTheRecipeRunsEveryBlockOfItsPage(t *testing.T) {
	r, err := readRecipe(t.TempDir())
	require.NoError(t, err)
	require.ElementsMatch(t, []recipeStep{
		stepSettings, stepDatabases, stepSchema, stepCertificates, stepServer, stepConnect,
		stepNamespace, stepSearchAttributes, stepChart, stepBackup, stepRestore,
	}, slices.Collect(maps.Keys(r.steps)))
}

func TestAStepEndsAtTheFirstCommandThatFails(t *testing.T) {
	r, err := readRecipe(t.TempDir())
	require.NoError(t, err)
	r.steps[stepBackup] = "echo the disk is full\nfalse\ntrue\n"
	require.ErrorContains(t, r.run(t.Context(), stepBackup), "the disk is full")
	require.ErrorContains(t, r.run(t.Context(), "renamed"), "has no block")
}
