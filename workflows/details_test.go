package workflows

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestDetailsShowTheSummary(t *testing.T) {
	summary := activities.PoolSummary{
		Ready: "False", Reason: "No_ISO", Message: "<b>", Resource: "vap",
		Counts: v1alpha1.Counts{AgentMachines: 1, WaitingAgentMachines: 2, VMs: 3, OutdatedVMs: 4, BoundAgents: 5, AvailableAgents: 6},
	}
	want := "**Not ready (No\\_ISO)**: \\<b\\>\n\n" +
		"- Machines: 1, of which 2 wait for a host\n- VMs: 3, of which 4 are outdated\n- Agents: 5 bound, 6 unbound\n\n" +
		"This workflow keeps the pool's Machines supplied with VMs. " +
		"Each VM's story is in the workflows `pool/demo/workers/<vm>/provision`, `approve` and `release` (an ID of over 255 characters is shortened). " +
		"Send the signal `refresh-iso` to download the ISO again. For more: `kubectl describe vap -n demo workers`"
	assert.Equal(t, want, poolDetails(testPool, summary))
}

func TestDetailsSuggestNoCommandWithoutAResource(t *testing.T) {
	details := poolDetails(testPool, activities.PoolSummary{Ready: "True"})
	assert.Contains(t, details, "**Ready**")
	assert.NotContains(t, details, "kubectl")
}
