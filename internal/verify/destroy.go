package verify

import (
	"context"
	"errors"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// destroyVM proves that the VM is the run's and unused, powers it off and destroys it. Disks of others survive.
func (r *run) destroyVM(ctx context.Context) error {
	vm, err := r.locateAfterCreate(ctx)
	if err != nil || vm == nil {
		return err
	}
	r.record.VMID = vm.ID
	r.record.Creating = nil
	r.record.Booted = r.record.Booted || vm.PoweredOn
	if !r.marks(vm) {
		return problem.Config("MarkerChanged", "the notes of the VM %s (%s) no longer carry the run's marker, so it is kept; "+
			"if nobody has taken it over, delete it in vCenter first", vm.Name, vm.ID)
	}
	if len(r.record.Disks) == 0 {
		r.record.Disks = vm.OriginalDisks
	}
	if err := r.awaitUnused(ctx); err != nil {
		return err
	}
	if err := r.stop(ctx, vm.ID); err != nil {
		return err
	}
	// The power-off may have queued behind a volume's attach, so only the disks after it count.
	vm, err = r.platform.Get(ctx, vm.ID)
	if err != nil || vm == nil {
		return err
	}
	teardown, err := r.planTeardown(ctx, vm)
	if err != nil {
		return err
	}
	return vm.Destroy(ctx, teardown)
}

// stop powers the VM off and proves again that nothing uses it. If something does, a VM that ran is started again.
func (r *run) stop(ctx context.Context, id string) error {
	// The wait for a Machine may have been long, so the VM is read again.
	vm, err := r.platform.Get(ctx, id)
	if err != nil || vm == nil {
		return err
	}
	if err := vm.PowerOff(ctx); err != nil {
		return err
	}
	// Meanwhile an Agent may have registered, or a dying AgentMachine may have stripped the fence.
	_, err = r.proveUnused(ctx)
	if err != nil && vm.PoweredOn {
		return errors.Join(err, vm.PowerOn(ctx))
	}
	return err
}

// planTeardown works out how to remove the VM, and warns of what will stay.
func (r *run) planTeardown(ctx context.Context, vm *platform.VM) (platform.Teardown, error) {
	teardown, err := vm.PlanTeardown(r.record.Disks, r.record.KeepDirectory)
	if err != nil {
		return teardown, err
	}
	r.record.KeepDirectory = teardown.KeepDirectory
	if len(teardown.Detached) > 0 {
		// After the detach, another attempt could not tell that the directory holds somebody's disk.
		if err := r.save(ctx); err != nil {
			return teardown, err
		}
		r.warn("somebody attached %s to the VM; that is detached and stays", problem.List(teardown.Detached))
	}
	if teardown.LeftBehind != "" {
		r.warn("%s", teardown.LeftBehind)
	}
	return teardown, nil
}
