// Package replay checks that workflows which an earlier release started can be carried on by this one.
package replay

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	sdk "go.temporal.io/sdk/worker"

	"github.com/poolforge/poolforge/worker"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	for _, file := range historyFiles(t, "*") {
		t.Run(file, func(t *testing.T) { replay(t, file) })
	}
}

// TestFirstReleaseHasAHistoryOfEveryPath reads the events, so a file's name proves nothing.
func TestFirstReleaseHasAHistoryOfEveryPath(t *testing.T) {
	var histories []*history.History
	for _, file := range historyFiles(t, "v0.1") {
		histories = append(histories, readHistory(t, file))
	}
	for _, wanted := range slices.Concat(plainPaths, waitPaths, continuationPaths, cancellationPaths, failurePaths) {
		assert.True(t, slices.ContainsFunc(histories, wanted.takenBy), "no history takes the path %s", wanted)
	}
}

// historyFiles lists the recorded histories of the releases that match a pattern.
func historyFiles(t *testing.T, release string) []string {
	files, err := filepath.Glob(filepath.Join("testdata", release, "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func readHistory(t *testing.T, file string) *history.History {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	recorded := &history.History{}
	require.NoError(t, temporalproto.CustomJSONUnmarshalOptions{}.Unmarshal(text, recorded), file)
	return recorded
}

func replay(t *testing.T, file string) {
	replayer := sdk.NewWorkflowReplayer()
	worker.RegisterWorkflows(replayer)
	require.NoError(t, replayer.ReplayWorkflowHistoryFromJSONFile(quiet{}, file))
}

type quiet struct{}

func (quiet) Debug(string, ...any) {}
func (quiet) Info(string, ...any)  {}
func (quiet) Warn(string, ...any)  {}
func (quiet) Error(string, ...any) {}
