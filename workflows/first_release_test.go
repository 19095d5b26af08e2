package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"
)

func TestARunOfTheFirstReleaseContinuesAsNewWhereItsHistoryEnds(t *testing.T) {
	pool := poolNamed(240)
	env := newPoolEnvironment(t, planOf(dueApproval))
	env.OnGetVersion("quiet-pool", workflow.DefaultVersion, 1).Return(workflow.DefaultVersion)
	env.OnGetVersion("leave-first-release-0", workflow.DefaultVersion, 1).Return(workflow.DefaultVersion)
	env.OnGetVersion("leave-first-release-1", workflow.DefaultVersion, 1).Return(workflow.Version(1))
	env.signalAt(SignalRefreshISO, 20*time.Second)

	env.ExecuteWorkflow(PoolWorkflow, PoolInput{Pool: pool})

	var continued *workflow.ContinueAsNewError
	require.ErrorAs(t, env.GetWorkflowError(), &continued)
	assert.Contains(t, continued.Input.String(), "refreshSignal")
	assert.Equal(t, []string{FullPoolID(pool) + "/vm-1/approve"}, env.startedIDs())
	assert.Equal(t, seconds(0), env.timesOf("PlanPool"))
}
