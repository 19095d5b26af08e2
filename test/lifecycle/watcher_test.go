package lifecycle

import (
	"testing"
	"time"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/problem"
)

func TestAPoolIsNotPlannedWhileNothingChanges(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"healthy": func(*world) {},
		"broken":  func(w *world) { w.cloud.Broken = problem.Config("DatastoreNotFound", "correct the name") },
		"paused":  func(w *world) { w.edit(paused) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.apply(spares(1), func(pool *poolResource) { pool.Spec.VSphere.AntiAffinity = true })
				w.scaleTo(2)
				prepare(w)
				w.pass(time.Minute)
				passes := w.product.passes
				version := w.api.Version()

				w.pass(time.Hour)
				assert.Equal(t, passes, w.product.passes)
				assert.Equal(t, version, w.api.Version(), "something was written")
			})
		})
	}
}

func TestTheWatcherChangesNothingAndHasASurveyMendTheDrift(t *testing.T) {
	run(t, func(w *world) {
		w.apply(func(pool *poolResource) { pool.Spec.VSphere.AntiAffinity = true })
		w.scaleTo(2)
		key := hub.VSphere.ViewPool(w.pool()).Key()
		vm := w.cloud.VMs()[0]
		marker := vm.Marker
		vm.Marker.Hub = ""
		w.cloud.StopKeepingApart(key)

		time.Sleep(surveyInterval)
		w.product.look(key)
		assert.True(t, w.pool().Status.Survey.Drifted)
		assert.Empty(t, vm.Marker.Hub)
		assert.Empty(t, w.cloud.KeptApart(key))

		w.settle()
		assert.False(t, w.pool().Status.Survey.Drifted)
		assert.Equal(t, marker, vm.Marker)
		assert.Len(t, w.cloud.KeptApart(key), 2)
	})
}

func TestTheRecordedSizeFollowsTheVM(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.scaleTo(1)
		w.cloud.AttachVolume(w.onlyVM())
		w.onlyVM().CPUs = 16
		w.settle()
		assert.Equal(t, v1alpha1.VMSize{CPUs: 16, MemoryMiB: fake.MemoryMiB, DiskBytes: fake.DiskBytes}, w.members()[0].Status.Record.Size)
	})
}

func TestAPauseThatRunsOutNeedsNoSignal(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		memory.Edit(w.api, &hypershift.NodePool{ObjectMeta: named(poolName)}, func(nodePool *hypershift.NodePool) {
			nodePool.Spec.PausedUntil = new(time.Now().Add(10 * time.Minute).Format(time.RFC3339))
		})
		w.edit(spares(1))
		w.pass(9 * time.Minute)
		require.Empty(t, w.cloud.VMs())
		w.pass(2 * time.Minute)
		w.requireAtRest(0, 1)
	})
}

func TestAWorkersNewSettingsLeadToAPlan(t *testing.T) {
	run(t, func(w *world) {
		w.product.env.NoDeletions = true
		w.apply(spares(1))
		w.edit(spares(0))
		w.pass(2 * time.Minute)
		require.Len(t, w.cloud.VMs(), 1)

		w.product.env.NoDeletions = false
		w.settle()
		w.requireAtRest(0, 0)
	})
}
