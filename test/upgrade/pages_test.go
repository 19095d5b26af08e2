package upgrade

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/sdk/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestANodeOfTheFirstReleaseGetsAPage(t *testing.T) {
	hub := install(t)
	c := hub.addCluster()
	c.Apply(nil)
	c.scale(1, 0)
	node := c.awaitMembers(1, v1alpha1.ConditionReady, "AgentBound")[0]
	machine := c.Members()[0].Status.VM.MachineRef.Name

	hub.stopOld()
	hub.startNew()

	id := c.workflowID(node, "life")
	c.Until("the page has been started", func() bool {
		_, err := c.Hub.Temporal.Describe(t.Context(), id, "")
		return err == nil
	})
	page := c.openRun(id)
	c.scale(0, 0)
	c.awaitDone(page)

	answer, err := c.Hub.Temporal.Client.QueryWorkflow(t.Context(), id, page.runID, "__temporal_workflow_metadata")
	c.Must(err)
	var shown sdk.WorkflowMetadata
	c.Must(answer.Get(&shown))
	for _, text := range []string{"booted the ISO", "the Machine " + machine + " took the Agent", "destroyed the VM"} {
		assert.Contains(t, shown.GetCurrentDetails(), text)
	}
}
