package vsphere

import (
	"context"
	"path"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

const ejectTimeout = time.Minute

// Eject empties the CD-ROM drives that hold the ISO at isoPath, overriding the guest's lock on the tray.
// With no path it empties those that hold a file named like a cached ISO.
func (s *Session) Eject(ctx context.Context, vm *VM, isoPath string) error {
	ctx, cancel := context.WithTimeout(ctx, ejectTimeout)
	defer cancel()
	// An interrupted attempt's task may still be waiting, and does the work once answered.
	if err := s.answerTray(ctx, vm.ID, vm.question); err != nil {
		return err
	}
	var changes []types.BaseVirtualDeviceConfigSpec
	for _, device := range vm.devices() {
		cdrom, ok := device.(*types.VirtualCdrom)
		if !ok {
			continue
		}
		if iso, ok := cdrom.Backing.(*types.VirtualCdromIsoBackingInfo); ok && isCachedISO(iso.FileName, isoPath) {
			changes = append(changes, emptied(*cdrom))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- s.reconfigure(ctx, vm.ID, types.VirtualMachineConfigSpec{DeviceChange: changes}) }()
	for {
		select {
		case err := <-done:
			return s.explain("ejecting the ISO", metrics.VMOperations.Count("eject", err))
		case <-time.After(500 * time.Millisecond):
		}
		now, err := readOne[mo.VirtualMachine](ctx, s, vmRef(vm.ID), "runtime.question")
		if err == nil {
			err = s.answerTray(ctx, vm.ID, now.Runtime.Question)
		}
		if err != nil {
			return s.explain("ejecting the ISO", metrics.VMOperations.Count("eject", err))
		}
	}
}

// emptied returns the change that empties a drive. It takes a copy, so that the reading of the VM still shows the ISO
// to a second attempt.
func emptied(drive types.VirtualCdrom) *types.VirtualDeviceConfigSpec {
	drive.Backing = &types.VirtualCdromRemotePassthroughBackingInfo{}
	drive.Connectable = &types.VirtualDeviceConnectInfo{AllowGuestControl: true}
	return &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationEdit, Device: &drive}
}

// isCachedISO goes by the file's name, which is the digest of its content. On vSAN the directory comes back as a UUID.
func isCachedISO(file, isoPath string) bool {
	if isoPath != "" {
		return path.Base(file) == path.Base(isoPath)
	}
	return len(path.Base(file)) == 64+len(".iso")
}
