package chaos

import (
	"context"

	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// volumeMaker gives a VM a volume, and returns its file.
type volumeMaker func(context.Context, vcenter.VM) (string, error)

func (r *run) addVolume(ctx context.Context, vm vcenter.VM, add volumeMaker) error {
	file, err := add(ctx, vm)
	if err != nil {
		return err
	}
	r.ledger.addVolume(vm, file)
	return nil
}

func (r *run) attachVolume(ctx context.Context, vm vcenter.VM) error {
	makers := []volumeMaker{r.VCenter.AttachVolume, r.VCenter.AttachFirstClassDisk}
	return r.addVolume(ctx, vm, makers[r.aim.IntN(len(makers))])
}

func (r *run) leaveVolume(ctx context.Context, vm vcenter.VM) error {
	return r.addVolume(ctx, vm, r.VCenter.LeaveVolumeInDirectory)
}

func (r *run) snapshotVolume(ctx context.Context, vm vcenter.VM) error {
	return r.addVolume(ctx, vm, r.VCenter.SnapshotThenDetachVolume)
}

// swapDisk detaches the VM's second disk, which is then somebody's data too. The next volume gets the free slot.
func (r *run) swapDisk(ctx context.Context, vm vcenter.VM) error {
	disks := vm.Disks()
	if len(disks) < 2 || r.ledger.disks[disks[1].File].volume {
		return errNoTarget
	}
	if err := r.VCenter.DetachDisk(ctx, vm, disks[1].File); err != nil {
		return err
	}
	r.ledger.addVolume(vm, disks[1].File)
	return r.addVolume(ctx, vm, r.VCenter.AttachVolume)
}
