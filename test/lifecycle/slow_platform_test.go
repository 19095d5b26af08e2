package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/problem"
)

// hangCalls keeps the calls for which hangs returns true in the platform's queue for that long.
func (w *world) hangCalls(duration time.Duration, hangs func(fake.Call) bool) {
	w.cloud.Before = func(call fake.Call) error {
		if hangs(call) {
			time.Sleep(duration)
		}
		return nil
	}
}

// isFirstVM reports whether a call is for the first VM that was made.
func isFirstVM(call fake.Call) bool {
	return call.VM != nil && call.VM.ID == "vm-1"
}

func TestASlowCreationIsReportedAndAwaited(t *testing.T) {
	run(t, func(w *world) {
		w.apply(inTwoDomains)
		w.cloud.CreateTakes = 2 * time.Hour
		w.scale(1)
		w.pass(time.Hour)
		w.poolSays(v1alpha1.ConditionVMsHealthy, "CreateSlow")

		w.pass(2 * time.Hour)
		w.requireAtRest(1, 0)
		assert.Equal(t, 1, w.cloud.Count("Create"))
	})
}

func TestAStartThatHangsGivesUpItsTurn(t *testing.T) {
	run(t, func(w *world) {
		w.apply(atOnce(1))
		w.hangCalls(11*time.Minute, func(call fake.Call) bool { return call.Method == "PowerOn" && isFirstVM(call) })
		w.scale(2)
		w.until("the second VM runs", func() bool { return len(w.cloud.VMs()) == 2 && w.cloud.VMs()[1].PoweredOn })
		w.memberSays(w.cloud.VMs()[0], v1alpha1.ConditionProvisioned, "StartStuck")
	})
}

func TestAVMThatCannotStartIsReplaced(t *testing.T) {
	for reason, within := range map[string]time.Duration{platform.ReasonHostDisconnected: 3 * time.Minute, "PlatformError": time.Hour} {
		t.Run(reason, func(t *testing.T) {
			run(t, func(w *world) {
				w.apply()
				w.cloud.Before = func(call fake.Call) error {
					if call.Method == "PowerOn" && isFirstVM(call) {
						return problem.Transient(reason, "the VM does not start")
					}
					return nil
				}
				w.scale(1)
				w.pass(within)
				w.requireAtRest(1, 0)
			})
		})
	}
}

func TestNoMachineWaitsForAHandMadeVMInAFullDomain(t *testing.T) {
	run(t, func(w *world) {
		w.apply(inTwoDomains)
		w.cloud.Full["a"] = true
		w.makeByHand("mine")
		w.scale(1)
		w.pass(5 * time.Minute)
		require.Equal(t, 1, w.census().Nodes)

		w.cloud.Full["a"] = false
		w.settle()
		assert.True(t, slices.ContainsFunc(w.cloud.VMs(), func(vm *fake.VM) bool { return vm.Name == "mine" && vm.PoweredOn }))
	})
}

func TestUpkeepThatHangsIsCutShortAndBlocksNoMachine(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.scaleTo(5)
		marks := 0
		w.hangCalls(20*time.Second, func(call fake.Call) bool {
			if call.Method != "Mark" {
				return false
			}
			marks++
			assert.Equal(t, w.pool().Generation, w.pool().Status.Survey.ReadyGeneration, "the edited spec is ready before the upkeep")
			return true
		})
		w.product.hubID = "renamed"
		w.edit(spares(1))
		w.round()
		assert.Equal(t, 2, marks, "the rest are left to the next survey")
		w.until("the spare is made", func() bool { return len(w.cloud.VMs()) == 6 })
		w.poolSays(v1alpha1.ConditionUpkeepFailing, "UpkeepSlow")
	})
}
