package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/pool"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/vm"
)

func TestStuckReleasesDoNotStarveReplacements(t *testing.T) {
	run(t, func(w *world) {
		w.apply(atOnce(2))
		w.scaleTo(2)
		dead := w.cloud.VMs()
		w.failCalls(func(call fake.Call) bool { return slices.Contains(dead, call.VM) })
		w.scale(0)
		w.pass(time.Minute)
		w.scale(2)
		w.pass(2 * time.Minute)
		assert.Equal(t, 2, w.census().Nodes)

		w.cloud.Before = nil
		w.settle()
		w.requireAtRest(2, 0)
	})
}

func TestARetriedReleaseThatHangsTakesNoTurnFromACreation(t *testing.T) {
	run(t, func(w *world) {
		node := w.node(atOnce(1))
		w.failCalls(func(call fake.Call) bool { return call.Method == "PowerOff" })
		w.scale(0)
		w.pass(time.Minute)
		w.onCall("PowerOff", func() {
			w.scale(1)
			w.hub.reconcile()
			w.planOnly()
			i := slices.IndexFunc(w.members(), func(member *v1alpha1.VsphereAgent) bool { return member.Name != node.Name })
			wanted := hub.VSphere.ViewMember(w.members()[i])
			w.product.runChild(pool.Task{Kind: plan.Provision, VM: vm.Ref{Pool: wanted.PoolKey(), Name: wanted.Name, UID: wanted.UID}})
			assert.Len(t, w.cloud.VMs(), 2)
		})
		w.settle()
		w.requireAtRest(1, 0)
	})
}

// failDomain makes every create call in a failure domain fail, for no cause that says "full".
func (w *world) failDomain(domain string) {
	w.failCalls(func(call fake.Call) bool { return call.Method == "Create" && call.VM.Domain == domain })
}

func TestAFailureDomainThatIsDownIsPassedOverAndTriedAgain(t *testing.T) {
	run(t, func(w *world) {
		w.apply(inTwoDomains, atOnce(1))
		w.failDomain("a")
		w.scale(2)
		w.until("the healthy domain has a VM", func() bool { return len(w.cloud.VMs()) == 1 })
		assert.Len(t, w.members(), 2, "the failing creation has not been given up yet")
		w.until("both Machines are served", func() bool { return w.census().Nodes == 2 })

		w.cloud.Before = nil
		w.pass(5 * time.Minute)
		w.scaleTo(3)
		assert.Equal(t, "a", w.cloud.VMs()[2].Domain)
	})
}

func TestFullDomainsDoNotPileUpVMsUnderRetain(t *testing.T) {
	run(t, func(w *world) {
		w.apply(inTwoDomains, retain)
		w.cloud.Before = func(call fake.Call) error {
			if call.Method == "PowerOn" {
				return problem.Transient(platform.ReasonNoCapacity, "no host has the memory")
			}
			return nil
		}
		w.scale(1)
		w.pass(30 * time.Minute)
		assert.Len(t, w.cloud.VMs(), 2)
		assert.Less(t, len(w.product.failures), 35, "each domain rests for two minutes")

		w.cloud.Before = nil
		w.pass(5 * time.Minute)
		assert.Equal(t, 1, w.census().Nodes)
		assert.Len(t, w.cloud.VMs(), 2)
	})
}

func TestUpkeepThatFailsBlocksNoMachine(t *testing.T) {
	for _, method := range []string{"KeepApart", "Tag", "Mark"} {
		t.Run(method, func(t *testing.T) {
			run(t, func(w *world) {
				w.failCalls(func(call fake.Call) bool { return call.Method == method })
				w.apply(func(pool *poolResource) { pool.Spec.VSphere.AntiAffinity = true })
				w.scale(1)
				w.pass(time.Minute)
				w.product.hubID = "renamed"
				w.scale(3)
				w.pass(2 * time.Minute)
				w.requireAtRest(3, 0)
				assert.Contains(t, w.poolSays(v1alpha1.ConditionUpkeepFailing, "PlatformError"), method)
				w.poolSays(v1alpha1.ConditionReady, "Ready")

				w.cloud.Before = nil
				// The upkeep backs off for up to this long.
				w.pass(5 * time.Minute)
				assert.Nil(t, meta.FindStatusCondition(w.pool().Status.Conditions, v1alpha1.ConditionUpkeepFailing))
				for _, vm := range w.cloud.VMs() {
					assert.True(t, vm.Tagged)
					assert.Equal(t, "renamed", vm.Marker.Hub)
				}
			})
		})
	}
}

func TestASlowAPIServerOnlyDelaysAVM(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.api.Before = func(request memory.Request) error {
			if request.Verb == "status" {
				time.Sleep(40 * time.Second)
			}
			return nil
		}
		w.scaleTo(1)
		assert.Equal(t, 1, w.cloud.Count("Create"))
	})
}

func TestAnIntentFromAClockThatIsAheadOnlyDelaysAVM(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.failDomain("")
		w.scale(1)
		w.until("the intent is recorded", func() bool { return len(w.members()) == 1 && w.members()[0].Status.Record.CreatingSince != nil })
		memory.Edit(w.api, w.members()[0], func(member *v1alpha1.VsphereAgent) {
			member.Status.Record.CreatingSince = new(metav1.NewTime(time.Now().Add(time.Hour)))
		})
		w.cloud.Before = nil
		began := time.Now()
		w.until("the VM exists", func() bool { return len(w.cloud.VMs()) == 1 })
		assert.Less(t, time.Since(began), time.Minute, "on the fake clock")
	})
}
