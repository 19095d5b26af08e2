package lifecycle

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/platform/fake"
)

// slowCall is longer than the time in which a create call must be sent.
const slowCall = 20 * time.Second

// delayCalls makes each call of those methods wait in the platform's queue, while the hub and the plans go on.
func (w *world) delayCalls(methods ...string) {
	w.cloud.Before = func(call fake.Call) error {
		if slices.Contains(methods, call.Method) {
			time.Sleep(slowCall)
			w.hub.reconcile()
			w.planOnly()
		}
		return nil
	}
}

func TestASlowInventoryOnlyDelaysAPool(t *testing.T) {
	run(t, func(w *world) {
		var foreign []*fake.VM
		for i := range 200 {
			foreign = append(foreign, w.cloud.Add(fake.VM{Name: fmt.Sprint("theirs-", i), PoweredOn: true}))
		}
		// Any of these can read the inventory.
		w.delayCalls("Check", "List", "Find", "HasImage")
		w.apply()
		w.scale(3)
		w.settle()
		w.requireCensus(census{Machines: 3, Nodes: 3, VMs: 203, PoweredOn: 203, Agents: 3, Members: 3})
		w.requireReady()

		w.scale(0)
		w.settle()
		w.requireCensus(census{VMs: 200, PoweredOn: 200})
		assert.Equal(t, foreign, w.cloud.VMs())
		assert.Empty(t, w.product.failures)
	})
}

func TestCreatesThatAreAcceptedLateAndTakeLongAreSentOnce(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.delayCalls("Create")
		w.cloud.CreateTakes = slowCall
		w.scaleTo(2)
		assert.Equal(t, 2, w.cloud.Count("Create"))
		assert.Empty(t, w.product.failures)
	})
}

func TestACreateThatArrivesJustAheadOfItsRetryGivesTheOnlyVM(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		var lost, late *fake.VM
		w.cloud.Before = func(call fake.Call) error {
			switch {
			case call.Method != "Create":
			case lost == nil:
				lost = call.VM
				return fake.Unreachable()
			case late == nil:
				late = w.cloud.Add(*lost)
			}
			return nil
		}
		w.scaleTo(1)
		assert.Same(t, late, w.onlyVM())
		w.requireReady()
	})
}
