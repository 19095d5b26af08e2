package verify

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// locate returns the VM that the run made, or nil if vCenter says that there is none. A clone has the
// notes, and a restored copy the BIOS UUID too, so only the recorded ID or the instance UUID tells the original.
func (r *run) locate(ctx context.Context) (*vsphere.VM, error) {
	if r.record.VMID != "" {
		vm, err := r.vcenter.Get(ctx, r.record.VMID)
		if err != nil || (vm != nil && (vm.UUID == r.biosUUID() || r.marks(vm))) {
			return vm, err
		}
	}
	candidates, err := r.vcenter.Find(ctx, r.biosUUID())
	if err != nil {
		return nil, err
	}
	for _, vm := range candidates {
		instance, err := r.vcenter.InstanceUUID(ctx, vm.ID)
		if err != nil || instance == r.instanceUUID() {
			return vm, err
		}
	}
	return nil, nil
}

// settle is locate, but it first lets a create call of unknown outcome run its course.
func (r *run) settle(ctx context.Context) (*vsphere.VM, error) {
	call := r.record.Creating
	if call == nil {
		return r.locate(ctx)
	}
	r.say("waiting for the outcome of the create call")
	if call.TaskID != "" {
		if err := r.vcenter.Rejoin(ctx, call.TaskID); err != nil {
			return nil, err
		}
		return r.locate(ctx)
	}
	vm, err := r.locateAfterTasks(ctx, call.FolderID)
	if vm != nil || err != nil {
		return vm, err
	}
	// The call may still be on its way. SendBy may come from another machine's clock, so the wait is capped.
	const inTransit = 2 * time.Second
	if err := sleep(ctx, min(time.Until(call.SendBy), sendWindow)+inTransit); err != nil {
		return nil, err
	}
	return r.locateAfterTasks(ctx, call.FolderID)
}

func (r *run) locateAfterTasks(ctx context.Context, folderID string) (*vsphere.VM, error) {
	if err := r.vcenter.AwaitFolder(ctx, folderID); err != nil {
		return nil, err
	}
	return r.locate(ctx)
}

// destroyVM proves that the VM is the run's and unused, powers it off and destroys it. Disks of others survive.
func (r *run) destroyVM(ctx context.Context) error {
	vm, err := r.settle(ctx)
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
		r.record.Disks = vm.OriginalDisks()
	}
	if err := r.powerOff(ctx, vm); err != nil {
		return err
	}
	// The power-off may have queued behind a volume's attach, so only the disks after it count.
	vm, err = r.vcenter.Get(ctx, vm.ID)
	if err != nil || vm == nil {
		return err
	}
	teardown, err := vm.PlanTeardown(r.record.Disks)
	if err != nil {
		return err
	}
	// After the detach, another attempt could not tell that the directory holds somebody's disk.
	r.record.KeepDirectory = r.record.KeepDirectory || teardown.KeepDirectory
	teardown.KeepDirectory = r.record.KeepDirectory
	if len(teardown.Detached) > 0 {
		if err := r.save(ctx); err != nil {
			return err
		}
		r.warn("somebody attached %s to the VM; that is detached and stays", problem.List(teardown.Detached))
	}
	if paths, why := teardown.LeftBehind(); len(paths) > 0 {
		r.warn("%s stays on the datastore, because %s", strings.Join(paths, ", "), why)
	}
	return r.vcenter.Destroy(ctx, teardown)
}

// powerOff stops the VM behind a fence.
func (r *run) powerOff(ctx context.Context, vm *vsphere.VM) error {
	agent, err := r.fence(ctx)
	if err != nil {
		return err
	}
	if err := r.vcenter.PowerOff(ctx, vm); err != nil || agent != nil {
		return err
	}
	// With no Agent there was nothing to fence, and one may have registered and been bound meanwhile.
	_, err = r.fence(ctx)
	if err != nil && vm.PoweredOn {
		return errors.Join(err, r.vcenter.PowerOn(ctx, vm.ID))
	}
	return err
}
