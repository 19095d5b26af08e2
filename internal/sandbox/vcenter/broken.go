package vcenter

import (
	"context"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// Suspend freezes a running VM.
func (v *VCenter) Suspend(ctx context.Context, vm VM) error {
	if err := wait(ctx)(v.Object(vm).Suspend(ctx)); err != nil {
		return err
	}
	v.syncDrive(vm.Ref)
	v.guests.PoweredOff(vm)
	return nil
}

// SetConnectionState makes a VM orphaned, inaccessible, invalid, disconnected, or connected again. Only a
// disconnected one keeps running, and an inaccessible or invalid one shows no configuration.
func (v *VCenter) SetConnectionState(ctx context.Context, vm VM, state types.VirtualMachineConnectionState) error {
	unreadable := state == types.VirtualMachineConnectionStateInaccessible || state == types.VirtualMachineConnectionStateInvalid
	if unreadable || state == types.VirtualMachineConnectionStateOrphaned {
		if err := v.PowerOff(ctx, vm); err != nil {
			return err
		}
	}
	inspect(v, vm.Ref, func(source *simulator.VirtualMachine) {
		source.Runtime.ConnectionState = state
		source.Summary.Runtime.ConnectionState = state
		hidden, ok := v.hiddenConfigs.LoadAndDelete(vm.Ref)
		if ok {
			source.Config = hidden.(*types.VirtualMachineConfigInfo)
		}
		if unreadable {
			v.hiddenConfigs.Store(vm.Ref, source.Config)
			// The simulator cannot do without the object, and leaves its empty fields out of its answers.
			source.Config = &types.VirtualMachineConfigInfo{}
		}
	})
	v.watches.touch(vm.Ref)
	return nil
}

// stateFault returns why a VM takes no power, reconfigure or destroy call for now, or nil.
func stateFault(vm VM) types.BaseMethodFault {
	switch {
	case vm.Connection == types.VirtualMachineConnectionStateDisconnected:
		return &types.HostNotConnected{}
	case vm.Connection != types.VirtualMachineConnectionStateConnected:
		return &types.InvalidState{}
	case vm.Question:
		return &types.QuestionPending{}
	}
	return nil
}

// Refuse answers the product's calls of a method, such as "ReconfigVM_Task", with a fault. A nil fault ends that.
func (v *VCenter) Refuse(method string, fault types.BaseMethodFault) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.refusals[method] = fault
}
