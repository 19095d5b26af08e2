package platform

import (
	"context"

	"github.com/poolforge/poolforge/internal/problem"
)

// MaxChanges is more than any removal takes, unless someone keeps starting the VM or attaching disks to it.
const MaxChanges = 8

// ErrKeepsChanging is the problem of a VM that is still there after MaxChanges.
var ErrKeepsChanging = problem.Config("VMKeepsChanging", "the VM is started or given disks as fast as it is taken apart; see who does that")

// Change is one call towards the removal of a VM.
type Change int

// The changes of a removal, in their order.
const (
	PowerOff Change = iota + 1
	Detach
	Destroy
)

// Removal is one attempt to remove a VM, and knows the order of the calls. Before each change its caller reads the VM
// again, plans the teardown, and proves that the VM may go.
type Removal struct {
	// stopped is the VM as it was before this attempt powered it off.
	stopped *VM
}

// Next says which change is due.
func (r *Removal) Next(vm *VM, teardown Teardown) Change {
	// Not every platform powers off a suspended VM, so one try at that is enough.
	mustStop := !vm.Stopped && (vm.PoweredOn || r.stopped == nil)
	switch {
	case mustStop:
		return PowerOff
	case !teardown.Ready:
		return Detach
	}
	return Destroy
}

// Apply makes the change that Next has named.
func (r *Removal) Apply(ctx context.Context, change Change, vm *VM, teardown Teardown) error {
	switch change {
	case Detach:
		return vm.Detach(ctx, teardown)
	case Destroy:
		return vm.Destroy(ctx, teardown)
	}
	r.stopped = vm
	return vm.PowerOff(ctx)
}

// WasRunning returns the VM if it ran until this attempt powered it off, and otherwise nil.
func (r *Removal) WasRunning() *VM {
	if r.stopped == nil || !r.stopped.PoweredOn {
		return nil
	}
	return r.stopped
}
