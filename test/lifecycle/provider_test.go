package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
)

// None of these hosts ever comes back from its reclaim, so only the product can free the Machines.
func TestAScaleDownDoesNotWaitForTheReclaim(t *testing.T) {
	const otherHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"
	run(t, func(w *world) {
		w.hub.holdReclaim = true
		w.apply()
		w.scaleTo(3)
		vms := w.cloud.VMs()
		vms[0].PoweredOn = false
		w.cloud.Remove(vms[1])
		hooked := find[*hub.Machine](w, w.agentOf(vms[2]).Labels[hub.LabelMachineRef])
		w.annotate(hooked, otherHook, "")

		w.scale(0)
		w.settle()
		w.requireCensus(census{Machines: 1, VMs: 1, PoweredOn: 1, Agents: 1, Members: 1})
		assert.Same(t, vms[2], w.onlyVM(), "another controller's hook keeps its VM")

		memory.Edit(w.api, hooked, func(machine *hub.Machine) { delete(machine.Annotations, otherHook) })
		w.settle()
		w.requireAtRest(0, 0)
	})
}

func TestThePoolNamesTheUserDataWhenTheProviderIsSilent(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.hub.providerDown = true
		w.scale(1)
		w.hub.reconcile()
		// The provider has added its finalizer, and then stopped at the missing Secret.
		memory.Edit(w.api, find[*hub.AgentMachine](w, w.machines()[0].Name), func(claim *hub.AgentMachine) {
			claim.Finalizers = []string{"agentmachine.agent-install.openshift.io/deprovision"}
		})
		memory.Edit(w.api, w.machines()[0], func(machine *hub.Machine) { machine.Spec.Bootstrap.DataSecretName = "user-data-workers" })
		w.round()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionReady, "Provisioning"), "user-data-workers")
		w.pass(10 * time.Minute)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionReady, "ProviderSilent"), "user-data-workers")
		w.requireNoVMMade()

		w.hub.providerDown = false
		w.settle()
		w.requireAtRest(1, 0)
	})
}

// The provider would bind such a host on Validated alone.
func TestAnAgentIsNotApprovedBeforeItsInventoryArrives(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.scale(1)
		w.passWhile(time.Minute, func() {
			for _, agent := range w.agents() {
				memory.Edit(w.api, agent, func(agent *hub.Agent) { agent.Status.DebugInfo.State = "discovering-unbound" })
			}
		})
		vm := w.onlyVM()
		w.memberSays(vm, v1alpha1.ConditionAgentUsable, "AgentNotReady")
		assert.NotContains(t, w.plannedActions(), v1alpha1.ActionPatchAgent)
		assert.False(t, w.agentOf(vm).Spec.Approved)

		w.settle()
		w.requireAtRest(1, 0)
	})
}

func TestAFailedInstallationIsReportedWithARemedyThatWorks(t *testing.T) {
	const cause = "the disk is read-only"
	run(t, func(w *world) {
		w.hub.holdInstall = true
		w.scale(1)
		w.apply()
		failed := w.onlyVM()
		machine := w.machines()[0]
		w.passWhile(time.Minute, func() {
			memory.Edit(w.api, w.agentOf(failed), func(agent *hub.Agent) {
				agent.Status.DebugInfo.State = "error"
				installed := slices.IndexFunc(agent.Status.Conditions, func(c hub.Condition) bool { return c.Type == "Installed" })
				agent.Status.Conditions[installed].Message = cause
			})
		})
		message := w.poolSays(v1alpha1.ConditionReady, "InstallationFailed")
		assert.Contains(t, message, cause)
		assert.Contains(t, message, machine.Name)
		assert.Zero(t, w.cloud.Count("PowerOff"))

		w.hub.holdInstall = false
		w.hub.holdDrain = true
		w.api.Delete(machine)
		w.round()
		w.hub.holdDrain = false
		w.hubUntil("the Machine is gone", func() bool { return find[*hub.Machine](w, machine.Name) == nil })
		// A dying AgentMachine can leave its label behind.
		memory.Edit(w.api, w.agentOf(failed), func(agent *hub.Agent) { agent.Labels[hub.LabelMachineRef] = machine.Name })
		w.settle()
		w.requireAtRest(1, 0)
		w.requireReady()
		assert.False(t, w.exists(failed))
	})
}
