package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

func discoveryTimeout(timeout v1alpha1.Duration) func(*poolResource) {
	return func(pool *poolResource) { pool.Spec.Agent.DiscoveryTimeout = timeout }
}

func holdOnFailure(hold v1alpha1.Duration) func(*poolResource) {
	return func(pool *poolResource) { pool.Spec.Agent.HoldOnFailure = hold }
}

func TestAVMWithoutAnAgentIsReplaced(t *testing.T) {
	run(t, func(w *world) {
		w.hub.neverRegister = true
		w.scale(1)
		w.apply(discoveryTimeout("2m"))
		failed := w.onlyVM()
		startedAt := w.memberOf(failed).Status.Record.PoweredOnAt.Time
		w.afterCall("Destroy", func() { w.memberSays(failed, v1alpha1.ConditionAgentUsable, "DiscoveryTimeout") })
		w.until("the VM is destroyed", func() bool { return !w.exists(failed) })
		assert.GreaterOrEqual(t, time.Since(startedAt), 2*time.Minute)

		w.hub.neverRegister = false
		w.settle()
		w.requireAtRest(1, 0)
		w.requireReady()
	})
}

func TestAFailedVMIsHeldForAPersonToLookAt(t *testing.T) {
	run(t, func(w *world) {
		w.hub.neverRegister = true
		w.scale(1)
		w.apply(discoveryTimeout("10s"), holdOnFailure("1h"), maxSize(1))
		failed := w.onlyVM()
		w.memberSays(failed, v1alpha1.ConditionAgentUsable, "DiscoveryTimeout")
		w.poolSays(v1alpha1.ConditionCapacitySatisfied, "MaxSizeReached")

		// The replacement does not wait for the hold, and fails in its turn.
		w.edit(maxSize(2))
		w.settle()
		w.requireCensus(census{Machines: 1, VMs: 2, PoweredOn: 2, Members: 2})
		replacement := w.cloud.VMs()[1]
		assert.Equal(t, v1alpha1.PhaseOrphaned, w.memberOf(replacement).Status.VM.Phase)
		assert.Zero(t, w.cloud.Count("PowerOff"))

		// Deleting the record ends a hold, and so does a shorter setting.
		w.edit(maxSize(0))
		w.api.Delete(w.memberOf(failed))
		w.settle()
		assert.Same(t, replacement, w.onlyVM())
		w.edit(holdOnFailure("1s"))
		w.settle()
		w.requireCensus(census{Machines: 1})
	})
}

func TestRepeatedFailuresBackOffAndQuoteTheValidation(t *testing.T) {
	const complaint = "Host couldn't synchronize with any NTP server"
	run(t, func(w *world) {
		backoffAfter := func(failures int32) *v1alpha1.Backoff {
			w.until("more VMs have failed", func() bool {
				backoff := w.pool().Status.Backoff
				return backoff != nil && backoff.Failures == failures
			})
			return w.pool().Status.Backoff
		}
		w.hub.failValidation = complaint
		w.create(newPool(poolName, discoveryTimeout("1m")))
		w.scale(1)
		second := backoffAfter(2)
		require.Equal(t, time.Minute, second.RetryAt.Sub(second.LastFailure.Time))
		w.afterCall("Create", func() { assert.False(t, time.Now().Before(second.RetryAt.Time), "the back-off was ignored") })
		third := backoffAfter(3)
		assert.Equal(t, 2*time.Minute, third.RetryAt.Sub(third.LastFailure.Time))
		assert.Contains(t, w.poolSays(v1alpha1.ConditionVMsHealthy, "RepeatedFailures"), complaint)

		w.hub.failValidation = ""
		w.pass(time.Until(third.RetryAt.Time))
		w.settle()
		w.requireAtRest(1, 0)
		w.requireReady()
		assert.Nil(t, w.pool().Status.Backoff)
	})
}

func TestABrokenSpareIsReplaced(t *testing.T) {
	for name, breakIt := range map[string]func(*world, *fake.VM){
		"powered off":   func(_ *world, vm *fake.VM) { vm.PoweredOn = false },
		"suspended":     func(_ *world, vm *fake.VM) { vm.Trouble = platform.ReasonSuspended },
		"orphaned":      func(_ *world, vm *fake.VM) { vm.Trouble = platform.ReasonOrphaned },
		"halted":        func(_ *world, vm *fake.VM) { vm.Trouble = platform.ReasonAwaitsAnswer },
		"deleted":       func(w *world, vm *fake.VM) { w.cloud.Remove(vm) },
		"Agent deleted": func(w *world, vm *fake.VM) { w.erase(w.agentOf(vm)) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				spare := w.spare()
				breakIt(w, spare)
				w.settle()
				w.requireAtRest(0, 1)
				assert.NotSame(t, spare, w.onlyVM())
				assert.Equal(t, 2, w.cloud.Count("Create"))
			})
		})
	}
}

func TestANodeThatWasChangedBehindOurBackIsOnlyReported(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		node.PoweredOn = false
		w.settle()
		w.memberSays(node, v1alpha1.ConditionReady, "VMPoweredOff")
		w.poolSays(v1alpha1.ConditionVMsHealthy, "VMPoweredOff")
		assert.False(t, node.PoweredOn)

		node.PoweredOn = true
		w.settle()
		w.requireReady()

		w.cloud.Remove(node)
		w.settle()
		w.memberSays(node, v1alpha1.ConditionReady, "VMMissing")
		assert.Equal(t, v1alpha1.PhaseBound, w.memberOf(node).Status.VM.Phase)
		w.scaleTo(0)
		assert.Equal(t, 1, w.cloud.Count("Create"))
	})
}
