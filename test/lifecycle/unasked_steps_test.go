package lifecycle

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/vm"
)

// Anyone with access to Temporal can start ProvisionVM or ReleaseVM, with any input.

func refTo(member *v1alpha1.VsphereAgent) vm.Ref {
	return vm.Ref{Pool: hub.VSphere.ViewMember(member).PoolKey(), Name: member.Name, UID: member.UID}
}

// requireStepsChangeNothing runs every step of both workflows, even those after one that has stopped.
func (w *world) requireStepsChangeNothing(ref vm.Ref) {
	w.t.Helper()
	version := w.api.Version()
	var changes []string
	w.cloud.After = func(call fake.Call) error {
		changes = append(changes, call.Method)
		return nil
	}
	vms := w.product.vms()
	for _, next := range []vmStep{vms.Create, vms.Start, vms.Fence, vms.Destroy, vms.RemoveRecords} {
		w.product.attempt(func(ctx context.Context) (string, error) { return next(ctx, ref) })
	}
	w.cloud.After = w.watchForHarm
	assert.Empty(w.t, changes, "on the platform")
	assert.Equal(w.t, version, w.api.Version(), "the hub was written to\n%s", w.describe())
	assert.Empty(w.t, w.product.failures, "a step that fails is retried for good")
}

func TestStepsThatNoPlanAskedForLeaveANodeAndASpareAlone(t *testing.T) {
	run(t, func(w *world) {
		node, spare := w.nodeAndSpare()
		w.requireStepsChangeNothing(refTo(w.memberOf(node)))
		w.requireStepsChangeNothing(refTo(w.memberOf(spare)))
		w.settle()
		w.requireAtRest(1, 1)
	})
}

// The VM is given up, so nothing but the mistake stands between these steps and its destruction.
func TestStepsWithAWrongReferenceChangeNothing(t *testing.T) {
	for name, mistake := range map[string]func(*vm.Ref){
		"empty":        func(ref *vm.Ref) { *ref = vm.Ref{Pool: hub.PoolKey{Kind: hub.VSphere}} },
		"no name":      func(ref *vm.Ref) { ref.Name = "" },
		"another name": func(ref *vm.Ref) { ref.Name = "typo" },
		"no UID":       func(ref *vm.Ref) { ref.UID = "" },
		"another UID":  func(ref *vm.Ref) { ref.UID = "1" },
		"another pool": func(ref *vm.Ref) { ref.Pool.Name = "others" },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.addNodePool("others")
				w.create(newPool("others"))
				surplus := w.spare()
				w.edit(spares(0))
				w.planOnly()
				assert.Equal(t, v1alpha1.PhaseReleased, w.memberOf(surplus).Status.VM.Phase)

				ref := refTo(w.memberOf(surplus))
				mistake(&ref)
				w.requireStepsChangeNothing(ref)
			})
		})
	}
}
