package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestDetailsShowTheSummary(t *testing.T) {
	summary := activities.PoolSummary{
		ObservedAt: startTime, Ready: "False", Reason: "No_ISO", Message: "<b>", Resource: "vap",
		Counts: v1alpha1.Counts{AgentMachines: 1, WaitingAgentMachines: 2, VMs: 3, OutdatedVMs: 4, BoundAgents: 5, AvailableAgents: 6},
	}
	want := "Keep the Machines of the pool demo/workers supplied with VMs.\n\n**Not ready (No\\_ISO)**: \\<b\\>\n\n" +
		"- Last plan, at 2026-01-01 00:00:00 UTC: wait\n- Next plan: when something changes\n" +
		"- Machines: 1, of which 2 wait for a host\n- VMs: 3, of which 4 are outdated\n- Agents: 5 bound, 6 unbound\n\n" +
		"Each VM's story is in the workflow `pool/demo/workers/<vm>/life` (an ID of over 255 characters is shortened). " +
		"Send the signal `refresh-iso` to download the ISO again. For more: `kubectl describe vap -n demo workers`"
	assert.Equal(t, want, poolDetails(testPool, summary, "wait", wakeUp{}))
}

func TestTheSummarySurvivesContinueAsNew(t *testing.T) {
	env := newPoolEnvironment(t, slow{time.Minute, planOf()})
	var details string
	env.RegisterDelayedCallback(func() { details = env.details() }, time.Second)

	env.runWorkflowFor(2*time.Minute, PoolWorkflow, PoolInput{Pool: testPool, Summary: activities.PoolSummary{ObservedAt: startTime, Ready: "True"}})

	assert.Contains(t, details, PoolSummaryLine(testPool))
	assert.Contains(t, details, "**Ready**")
	assert.NotContains(t, details, "kubectl", "the first release's summary names no resource")
}

func TestAPoolsHistoryHasEachDecisionOnce(t *testing.T) {
	create, rest := planOf(), planOf()
	create.Decision = "3 Machines wait, 1 spare: create 2"
	rest.Decision = "No Machine waits: nothing to do"
	env := newPoolEnvironment(t, create, rest)
	env.signalAt(SignalPoolChanged, seconds(10, 20, 30)...)

	env.runFor(time.Minute)

	assert.Equal(t, []string{create.Decision, rest.Decision}, env.notes)
}
