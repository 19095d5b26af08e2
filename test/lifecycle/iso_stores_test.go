package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

const storeOfB = "store-b"

func ownISOStoreInB(pool *poolResource) { pool.Spec.VSphere.FailureDomains[1].ISODatastore = storeOfB }

// checkBootedCopies asserts of each new VM that it has its own domain's copy of the active ISO.
func (w *world) checkBootedCopies() {
	w.cloud.Stores[storeOfB] = fake.Store{}
	w.cloud.Before = func(call fake.Call) error {
		if call.Method == "Create" {
			store := map[string]string{"a": fake.ImageStore, "b": storeOfB}[call.VM.Domain]
			assert.Equal(w.t, fake.File(store, w.pool().Status.ISO.Path), call.VM.Image)
			assert.Contains(w.t, w.cloud.Images(), call.VM.Image)
		}
		return nil
	}
}

func TestEachVMBootsAndEjectsItsOwnDomainsCopy(t *testing.T) {
	run(t, func(w *world) {
		w.checkBootedCopies()
		w.apply(twoDomains, ownISOStoreInB, ejectAfterInstall)
		w.scaleTo(2)
		assert.ElementsMatch(t, []string{"a", "b"}, w.domains())
		var recorded []string
		for _, vm := range w.cloud.VMs() {
			assert.Empty(t, vm.Image)
			recorded = append(recorded, w.memberOf(vm).Status.Record.ISODatastore)
		}
		assert.ElementsMatch(t, []string{fake.ImageStore, storeOfB}, recorded)

		w.scaleTo(0)
		w.api.Delete(w.pool())
		w.settle()
		assert.Empty(t, w.cloud.Images())
	})
}

func TestAnotherISODatastoreOutdatesNoVM(t *testing.T) {
	run(t, func(w *world) {
		w.cloud.Stores[storeOfB] = fake.Store{}
		w.apply(twoDomains, spares(2))
		w.edit(ownISOStoreInB)
		w.settle()
		w.requireReady()
		assert.Zero(t, w.pool().Status.OutdatedVMs)
		assert.Equal(t, 2, w.cloud.Count("Create"))
		assert.Len(t, w.cloud.Images(), 2)
	})
}

func TestVMsAvoidADomainWhoseISODatastoreFails(t *testing.T) {
	for reason, fault := range map[string]fake.Store{"UploadIncomplete": {Full: true}, "PlatformError": {Dead: true, Reported: true}} {
		t.Run(reason, func(t *testing.T) {
			run(t, func(w *world) {
				w.checkBootedCopies()
				w.withoutDHCP()
				w.apply(twoDomains, ownISOStoreInB, ranges("192.0.2.21"))
				// The store keeps its copy of the first ISO, which lacks the new slots.
				w.cloud.Stores[storeOfB] = fault
				w.edit(func(pool *poolResource) { pool.Spec.StaticAddresses = nil })
				w.edit(ranges("192.0.2.21 - 192.0.2.29"))
				w.pass(30 * time.Second)
				w.scale(2)
				w.pass(90 * time.Second)
				w.requireAtRest(2, 0)
				assert.Equal(t, []string{"a", "a"}, w.domains())
				assert.Contains(t, w.poolSays(v1alpha1.ConditionISOCopyFailing, reason), "no VM is made in b")
				w.requireReady()

				w.cloud.Stores[storeOfB] = fake.Store{}
				w.pass(6 * time.Minute)
				w.requirePoolLacks(v1alpha1.ConditionISOCopyFailing)
				w.scaleTo(3)
				assert.Equal(t, []string{"a", "a", "b"}, w.domains())
			})
		})
	}
}

func TestAPoolWithEveryDomainCordonedGetsNoISOAndStillReleases(t *testing.T) {
	run(t, func(w *world) {
		w.node(twoDomains)
		w.edit(func(pool *poolResource) {
			for i := range pool.Spec.VSphere.FailureDomains {
				pool.Spec.VSphere.FailureDomains[i].State = v1alpha1.DomainCordoned
			}
		})
		uploads := w.cloud.Count("PutImage")
		w.publishNewISO()
		w.scale(0)
		w.settle()
		require.Empty(t, w.cloud.VMs())
		assert.Equal(t, uploads, w.cloud.Count("PutImage"))
		w.requireReady()
	})
}

func TestClosingEveryDomainEndsTheFailureOfACopy(t *testing.T) {
	run(t, func(w *world) {
		w.cloud.Stores[storeOfB] = fake.Store{Full: true}
		w.create(newPool(poolName, twoDomains, ownISOStoreInB))
		w.pass(time.Minute)
		w.poolSays(v1alpha1.ConditionISOCopyFailing, "UploadIncomplete")

		w.edit(func(pool *poolResource) {
			pool.Spec.VSphere.FailureDomains[0].State = v1alpha1.DomainDraining
			pool.Spec.VSphere.FailureDomains[1].State = v1alpha1.DomainCordoned
		})
		w.settle()
		w.requirePoolLacks(v1alpha1.ConditionISOCopyFailing)
		assert.Empty(t, w.pool().Status.ISO.DatastoreFailures)
	})
}
