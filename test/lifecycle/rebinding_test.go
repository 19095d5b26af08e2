package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// replaceMachine deletes the only Machine, and waits until another has been made.
func (w *world) replaceMachine() {
	w.api.Delete(w.machines()[0])
	w.hub.reconcile()
}

func TestAUsedHostIsNotBoundAgainWhilePoolforgeIsDown(t *testing.T) {
	run(t, func(w *world) {
		used := w.node()
		w.product.down = true
		w.replaceMachine()
		w.pass(10 * time.Minute)
		require.Equal(t, "known-unbound", w.agentOf(used).Status.DebugInfo.State)
		assert.Empty(t, w.machines()[0].AgentName())

		w.product.down = false
		w.settle()
		assert.NotSame(t, used, w.onlyVM())
		w.requireAtRest(1, 0)
	})
}

func TestAHostKeepsItsApprovalUntilItIsInstalled(t *testing.T) {
	run(t, func(w *world) {
		w.hub.holdInstall = true
		w.apply()
		w.scale(1)
		w.settle()
		assert.True(t, w.agentOf(w.onlyVM()).Spec.Approved)
		w.hub.holdInstall = false
		w.settle()
		assert.False(t, w.agentOf(w.onlyVM()).Spec.Approved)
	})
}

func TestUnderAutoApproveADrainingHostLosesTheSelectedLabels(t *testing.T) {
	run(t, func(w *world) {
		w.autoApprove(map[string]string{poolLabel: poolName})
		used := w.node()
		w.poolSays(v1alpha1.ConditionAutoApproval, "InfraEnvAutoApproves")
		assert.Equal(t, poolName, w.agentOf(used).Labels[poolLabel])

		w.hub.holdDrain = true
		w.hub.neverRegister = true
		w.replaceMachine()
		w.round()
		w.product.down = true
		w.hub.holdDrain = false
		w.pass(10 * time.Minute)
		require.True(t, w.agentOf(used).Free())
		assert.Empty(t, w.machines()[0].AgentName())
	})
}

func TestARolloutEndsUnderAutoApprove(t *testing.T) {
	run(t, func(w *world) {
		w.autoApprove(nil)
		old := w.node(rollingUpdate)
		// The old host comes back from its reclaim before it can be stopped, and before a new one registers.
		w.hub.neverRegister = true
		w.failCalls(func(call fake.Call) bool { return call.Method == "PowerOff" })
		w.edit(moreCPUs)
		w.pass(2 * time.Minute)
		w.hub.neverRegister = false
		w.cloud.Before = nil
		w.settle()
		assert.NotSame(t, old, w.onlyVM())
		w.requireAtRest(1, 0)
		assert.Equal(t, 2, w.hub.machineSerial)
	})
}

func TestARetainedHostIsOfferedAgainOnlyOnceItsMachineIsGone(t *testing.T) {
	byAPerson := func(pool *poolResource) { pool.Spec.Agent.Approve = new(false) }
	run(t, func(w *world) {
		w.apply(retain, ceiling(1), byAPerson)
		w.scale(1)
		w.settle()
		vm := w.onlyVM()
		memory.Edit(w.api, w.agentOf(vm), func(agent *hub.Agent) { agent.Spec.Approved = true })
		w.settle()
		assert.True(t, w.agentOf(vm).Spec.Approved, "a retained node may outlive its pool")

		w.replaceMachine()
		w.settle()
		assert.Same(t, vm, w.onlyVM())
		w.requireAtRest(1, 0)
	})
}

func TestAMachineThatLostTheRaceIsNamedWithItsRemedy(t *testing.T) {
	run(t, func(w *world) {
		vm := w.node(retain, ceiling(1))
		w.product.down = true
		w.replaceMachine()
		w.pass(time.Minute)
		w.product.down = false
		w.pass(2 * time.Minute)
		stuck := w.machines()[0]
		require.False(t, stuck.Running())
		assert.Contains(t, w.memberSays(vm, v1alpha1.ConditionReady, "BindingLost"), "the Machine "+stuck.Name)

		w.replaceMachine()
		w.settle()
		w.requireAtRest(1, 0)
	})
}

func TestTwoMachinesOnOneHostAreNamedWithTheirRemedy(t *testing.T) {
	run(t, func(w *world) {
		vm := w.node(retain, ceiling(1))
		w.product.down = true
		w.replaceMachine()
		w.pass(time.Minute)
		// The replacement has lost its binding, which leaves the host free for one more.
		w.scale(2)
		w.pass(time.Minute)
		w.product.down = false
		w.pass(2 * time.Minute)
		require.True(t, w.agentOf(vm).Bound())
		message := w.memberSays(vm, v1alpha1.ConditionReady, "BindingLost")
		for _, machine := range w.machines() {
			assert.Contains(t, message, machine.Name)
			w.api.Delete(machine)
		}

		w.scale(1)
		w.settle()
		w.requireAtRest(1, 0)
	})
}

func TestASpareThatIsOffOrHeldCannotBeBound(t *testing.T) {
	for name, spoil := range map[string]func(*fake.VM){
		"off":            func(vm *fake.VM) { vm.PoweredOn = false },
		"on a dead host": func(vm *fake.VM) { vm.Trouble = platform.ReasonHostDisconnected },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.autoApprove(nil)
				spare := w.spare(func(pool *poolResource) { pool.Spec.Agent.HoldOnFailure = "2h" })
				spoil(spare)
				// assisted-service takes minutes to notice that a host has stopped.
				for range 4 {
					time.Sleep(surveyInterval)
					w.product.work()
				}
				w.scale(2)
				w.hub.scaleNodePools()
				w.hub.runProvider()
				w.settle()
				assert.Equal(t, 2, w.census().Nodes)
				assert.False(t, w.agentOf(spare).Bound())

				spare.PoweredOn = true
				spare.Trouble = ""
				w.edit(spares(2))
				w.settle()
				assert.True(t, w.agentOf(spare).Free(), "a VM that recovers during its hold is offered again")
			})
		})
	}
}
