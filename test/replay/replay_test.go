// Package replay checks that workflows which an earlier release started can be carried on by this one.
package replay

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/worker"

	"github.com/poolforge/poolforge/worker"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.json")
	require.NoError(t, err)
	covered := map[string]bool{}
	for _, file := range files {
		workflow, _, _ := strings.Cut(filepath.Base(file), "-")
		covered[workflow] = true
		t.Run(file, func(t *testing.T) { replay(t, file) })
	}
	require.Equal(t, map[string]bool{"PoolWorkflow": true, "ProvisionVM": true, "ApproveAgent": true, "ReleaseVM": true, "RefreshISO": true}, covered)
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
