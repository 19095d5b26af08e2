package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

func TestChildWithAShortenedIDWaitsForItsPredecessor(t *testing.T) {
	pool := poolNamed(240)
	longID := FullPoolID(pool) + "/vm-1/approve"
	env := newPoolEnvironment(t, planOf(dueApproval))
	fakeActivity[activities.Predecessors](env.environment, "SignalPredecessors", []string{longID}, errPermanent, []string{})
	env.signalAt(SignalPoolChanged, 20*time.Second)

	env.runWorkflowFor(time.Minute, PoolWorkflow, PoolInput{Pool: pool})

	asked := activities.Predecessors{Pool: pool, IDs: []string{longID}, Signal: "look-again"}
	assert.Equal(t, []activities.Predecessors{asked, asked, asked}, inputsOf[activities.Predecessors](env.environment, "SignalPredecessors"))
	assert.Equal(t, seconds(10), env.startTimes(), "neither a running predecessor nor a failed look may let the child start")
	assert.Equal(t, []string{VMID(pool, "vm-1", KindApprove)}, env.startedIDs())
}

func TestRunOfTheFirstReleaseMovesFromLongIDsToShortenedOnes(t *testing.T) {
	pool := poolNamed(240)
	env := newPoolEnvironment(t, planOf(dueApproval))
	env.OnGetVersion("short-ids-0", workflow.DefaultVersion, 1).Return(workflow.DefaultVersion)
	env.OnGetVersion("short-ids-1", workflow.DefaultVersion, 1).Return(workflow.Version(1))
	fakeActivity[activities.Predecessors](env.environment, "SignalPredecessors", []string{})
	env.signalAt(SignalPoolChanged, 20*time.Second)

	env.runWorkflowFor(time.Minute, PoolWorkflow, PoolInput{Pool: pool})

	assert.Equal(t, []string{FullPoolID(pool) + "/vm-1/approve", VMID(pool, "vm-1", KindApprove)}, env.startedIDs())
	assert.Equal(t, seconds(20), env.timesOf("SignalPredecessors"))
}
