package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
