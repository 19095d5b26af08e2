package vsphere

import (
	"context"
	"slices"

	"github.com/poolforge/poolforge/internal/platform"
)

// This is the teardown of `poolforge verify`, which knows its VM's disks by their UUIDs and removes the VM in one step.

// OriginalDisks returns the UUIDs of the disks in the slots that the VM was made with.
func (vm *VM) OriginalDisks() []string {
	// A marker that gives no count stands for one disk.
	madeWith := max(1, vm.Marker.Disks)
	var uuids []string
	for _, disk := range vm.presentDisks() {
		inPlace := disk.Slot >= 0 && disk.Slot < madeWith
		if inPlace && !disk.Volume && len(disk.IDs) > 0 {
			uuids = append(uuids, disk.IDs[len(disk.IDs)-1])
		}
	}
	return uuids
}

// PlanTeardown sorts a VM's disks by the UUIDs of its own. Its error says what a person must do first.
// It makes no call, so it knows only of the disks that are attached.
func (vm *VM) PlanTeardown(own []string) (*Teardown, error) {
	if vm.disconnected() {
		return nil, vm.hostUnreachable()
	}
	var erase []string
	for _, disk := range vm.presentDisks() {
		if hasUUIDAmong(disk, own) {
			erase = append(erase, disk.Key)
		}
	}
	t := vm.newTeardown(erase, false)
	if len(t.Detached) > 0 && vm.detail.Snapshot != nil {
		return nil, snapshotHolds(t.Detached)
	}
	return t, nil
}

func hasUUIDAmong(disk platform.Disk, uuids []string) bool {
	return !disk.Volume && slices.ContainsFunc(disk.IDs, func(id string) bool { return slices.Contains(uuids, id) })
}

// Destroy detaches foreign disks from a powered-off VM and then removes it. A VM that is gone already is no error.
func (s *Session) Destroy(ctx context.Context, t *Teardown) error {
	err := s.detach(ctx, t)
	if err == nil && t.bootOrderInTheWay() {
		// The first change only cleared the boot order.
		err = s.removeDisks(ctx, t)
	}
	if missingObject(err) == vmRef(t.vm.ID) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.removeVM(ctx, t)
}
