package workflows

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/activities"
)

// Temporal ends a workflow whose history is too large, and suggests continuing as new well before that.
func TestHugeSignalsReachNeitherAPlanNorTheNextRun(t *testing.T) {
	huge := strings.Repeat("x", 1500<<10)
	// The later plans record nothing, so the request for a refresh is carried into the next run.
	env := newPoolEnvironment(t, planOf(), activities.PlanResult{})
	for index, signal := range []string{SignalPoolChanged, SignalRefreshISO, "unheard-of"} {
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(signal, huge) }, time.Duration(index+1)*time.Minute)
	}
	env.RegisterDelayedCallback(func() { env.SetContinueAsNewSuggested(true) }, 4*time.Minute)
	env.signalAt(SignalPoolChanged, 5*time.Minute)

	next := env.runToContinueAsNew()

	assert.Equal(t, seconds(0, 60, 120), env.timesOf("PlanPool"))
	assert.NotEmpty(t, next.RefreshSignal)
	passedOn, err := json.Marshal([]any{env.planInputs(), next})
	require.NoError(t, err)
	assert.Less(t, len(passedOn), 4<<10)
}
