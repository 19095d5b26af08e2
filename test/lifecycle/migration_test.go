package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/status"
)

// asFirstRelease leaves in the status only what the first release stored.
func (w *world) asFirstRelease() {
	w.edit(func(pool *poolResource) {
		pool.Status.Format = 0
		pool.Status.Survey = v1alpha1.SurveyStatus{}
		pool.Status.ISO.CheckedGeneration = 0
	})
	for _, member := range w.members() {
		memory.Edit(w.api, member, func(member *v1alpha1.VsphereAgent) {
			member.Status.Format = 0
			member.Status.Progress = v1alpha1.VMProgress{}
		})
	}
}

// busyPool has an ejected node, a node that is off, a node that drains, and a VM that cannot be created.
func busyPool(w *world) {
	w.apply(func(pool *poolResource) { pool.Spec.ISO.EjectAfterInstall = true })
	w.scaleTo(3)
	w.cloud.VMs()[0].PoweredOn = false
	w.hub.holdDrain = true
	w.cloud.Full[""] = true
	w.scale(2)
	w.edit(spares(1))
	w.pass(time.Minute)
}

func (w *world) progress() []v1alpha1.VMProgress {
	var all []v1alpha1.VMProgress
	for _, member := range w.members() {
		all = append(all, member.Status.Progress)
	}
	return all
}

func TestWhatTheFirstReleaseKeptInConditionsIsFilledIn(t *testing.T) {
	run(t, func(w *world) {
		busyPool(w)
		progress := w.progress()
		survey := w.pool().Status.Survey
		survey.SecretVersion = ""
		require.Len(t, progress, 4)
		require.NotZero(t, survey)
		uploads := w.cloud.Count("PutImage")

		w.asFirstRelease()
		// With the platform away, nothing can be learned again.
		w.cloud.Before = func(fake.Call) error { return fake.Unreachable() }
		key := hub.VSphere.ViewPool(w.pool()).Key()
		_, err := w.product.pools().Pass(t.Context(), key, w.product.memories[key])
		require.NoError(t, err)
		assert.True(t, equality.Semantic.DeepEqual(progress, w.progress()), "%+v became %+v", progress, w.progress())
		assert.Equal(t, survey, w.pool().Status.Survey)

		w.cloud.Before = nil
		w.pass(time.Minute)
		assert.Equal(t, 3, w.cloud.Count("Eject"))
		assert.Equal(t, uploads, w.cloud.Count("PutImage"))
	})
}

func TestConditionsAreNotReadBack(t *testing.T) {
	run(t, func(w *world) {
		vm := w.spare()
		memory.Edit(w.api, w.memberOf(vm), func(member *v1alpha1.VsphereAgent) {
			conditions := status.OfVM(hub.VSphere.ViewMember(member))
			conditions.True(v1alpha1.ConditionReleasing, "Destroyed", "edited by hand")
			conditions.False(v1alpha1.ConditionVMRunning, "VMMissing", "edited by hand")
		})
		w.settle()
		assert.Same(t, vm, w.onlyVM())
		w.requireAtRest(0, 1)
	})
}
