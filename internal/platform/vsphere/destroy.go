package vsphere

import (
	"context"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// removeVM removes a powered-off VM whose teardown is ready. A VM that is gone already is no error.
func (s *Session) removeVM(ctx context.Context, t *Teardown) error {
	if t.vm.orphaned() {
		return s.unregisterOrphan(ctx, t)
	}
	vm := s.vmObject(t.vm.ID)
	if t.KeepDirectory {
		return s.explainRemoval(ctx, t.vm, vm.Unregister(ctx))
	}
	err := s.runTask(ctx, func() (*object.Task, error) { return vm.Destroy(ctx) })
	return s.explainRemoval(ctx, t.vm, err)
}

// unregisterOrphan removes an orphaned VM from the inventory, which is the only call that such a VM takes.
func (s *Session) unregisterOrphan(ctx context.Context, t *Teardown) error {
	err := s.vmObject(t.vm.ID).Unregister(ctx)
	if isFault[*types.InvalidPowerState](err) {
		return problem.Config(platform.ReasonOrphaned, "vCenter takes the orphaned VM for running, and will not let it go; remove it from the "+
			"inventory by hand, which leaves its files in %s; %s", t.vm.directory(), t.cleanupAdvice())
	}
	return s.explainRemoval(ctx, t.vm, err)
}

// explainRemoval counts and explains the outcome of the call that removes a VM. A VM that is gone already is no error.
func (s *Session) explainRemoval(ctx context.Context, vm *VM, err error) error {
	if isGone(err) && Answered(err) {
		return s.confirmGone(ctx, vm)
	}
	return s.explain("destroying the VM", metrics.VMOperations.Count("delete", err))
}

// confirmGone looks for a VM whose ID is gone, since it may have been registered again under another.
func (s *Session) confirmGone(ctx context.Context, vm *VM) error {
	found, err := s.findBy(ctx, platform.ByInstanceUUID, vm.instanceUUID)
	if err != nil || len(found) == 0 {
		return err
	}
	return problem.Transient("VCenterError", "the VM was registered again as %s before it could be destroyed", found[0].ID)
}
