package verify

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
)

// locate returns the VM that the run made, or nil if vCenter says that there is none. A clone has the
// notes, and a restored copy the BIOS UUID too, so only the recorded ID or the instance UUID tells the original.
func (r *run) locate(ctx context.Context) (*platform.VM, error) {
	if r.record.VMID != "" {
		vm, err := r.platform.Get(ctx, r.record.VMID)
		if err != nil {
			return nil, err
		}
		if vm != nil && (vm.BIOSUUID == r.biosUUID() || r.marks(vm)) {
			return vm, nil
		}
	}
	candidates, err := r.platform.Find(ctx, r.biosUUID())
	if err != nil {
		return nil, err
	}
	for _, vm := range candidates {
		instance, err := r.vcenter.InstanceUUID(ctx, vm.ID)
		if err != nil {
			return nil, err
		}
		if instance == r.instanceUUID() {
			return vm, nil
		}
	}
	return nil, nil
}

// locateAfterCreate is locate, but it first lets a create call of unknown outcome run its course.
func (r *run) locateAfterCreate(ctx context.Context) (*platform.VM, error) {
	call := r.record.Creating
	if call == nil {
		return r.locate(ctx)
	}
	r.say("waiting for the outcome of the create call")
	if call.TaskID != "" {
		if err := r.platform.Await(ctx, platform.Attempt{Receipt: call.TaskID}); err != nil {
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

func (r *run) locateAfterTasks(ctx context.Context, folderID string) (*platform.VM, error) {
	if err := r.platform.Await(ctx, platform.Attempt{Scope: folderID}); err != nil {
		return nil, err
	}
	return r.locate(ctx)
}
