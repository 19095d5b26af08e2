package vsphere

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

const (
	ejectTimeout = time.Minute
	// questionPoll is how often an eject looks for the question about a locked tray.
	questionPoll = 500 * time.Millisecond
)

// Eject empties the CD-ROM drives that hold the ISO at isoPath, overriding the guest's lock on the tray.
// With no path it empties those that hold a file named like a cached ISO.
func (s *Session) Eject(ctx context.Context, vm *VM, isoPath string) error {
	ctx, cancel := context.WithTimeout(ctx, ejectTimeout)
	defer cancel()
	// An interrupted attempt's task may still be waiting, and does the work once answered.
	if err := s.answerTray(ctx, vm.ID, vm.question); err != nil {
		return err
	}
	changes := vm.ejections(isoPath)
	if len(changes) == 0 {
		return nil
	}
	err := s.reconfigureDespiteLock(ctx, vm.ID, types.VirtualMachineConfigSpec{DeviceChange: changes})
	return s.explain("ejecting the ISO", metrics.VMOperations.Count("eject", err))
}

// ejections returns a change for each drive that holds the ISO.
func (vm *VM) ejections(isoPath string) []types.BaseVirtualDeviceConfigSpec {
	var changes []types.BaseVirtualDeviceConfigSpec
	for _, device := range vm.devices() {
		drive, ok := device.(*types.VirtualCdrom)
		if !ok {
			continue
		}
		iso, ok := drive.Backing.(*types.VirtualCdromIsoBackingInfo)
		if ok && isCachedISO(iso.FileName, isoPath) {
			changes = append(changes, emptied(*drive))
		}
	}
	return changes
}

// reconfigureDespiteLock answers the question about a locked tray, on which the reconfiguration would otherwise wait.
func (s *Session) reconfigureDespiteLock(ctx context.Context, id string, spec types.VirtualMachineConfigSpec) error {
	done := make(chan error, 1)
	go func() { done <- s.reconfigure(ctx, id, spec) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(questionPoll):
		}
		vm, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), "runtime.question")
		if err != nil {
			return err
		}
		if err := s.answerTray(ctx, id, vm.Runtime.Question); err != nil {
			return err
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
	return len(path.Base(file)) == hex.EncodedLen(sha256.Size)+len(".iso")
}
