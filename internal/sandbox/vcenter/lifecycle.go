package vcenter

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// change logs an operation on the target VM around its effect.
func (c *call) change(kind Kind, effect func(VM) outcome) outcome {
	vm, ok := c.vcenter.describe(c.target)
	if !ok {
		return outcome{fault: &types.ManagedObjectNotFound{Obj: c.target}}
	}
	operation := c.operation(kind, vm)
	ended := effect(vm)
	c.vcenter.record(operation, ended.fault)
	return ended
}

// ifSound lets an effect happen only to a VM that is connected and waits for no answer.
func ifSound(effect func(VM) outcome) func(VM) outcome {
	return func(vm VM) outcome {
		fault := stateFault(vm)
		if fault != nil {
			return outcome{fault: fault}
		}
		return effect(vm)
	}
}

func (c *call) PowerOnVMTask(req *types.PowerOnVM_Task) soap.HasFault {
	v := c.vcenter
	powerOn := func(vm VM) outcome {
		// Two VMs must not find the same card free.
		if len(passthroughs(vm)) > 0 {
			v.pci.mu.Lock()
			defer v.pci.mu.Unlock()
		}
		fault := c.placeForPowerOn(vm, req.Host)
		if fault != nil {
			return outcome{fault: fault}
		}
		if c.outOfCapacity(vm.pool, FullAtPowerOn) {
			return outcome{fault: &types.InsufficientResourcesFault{}}
		}
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.PowerOnVMTask(ctx, req)
		})
		if ended.fault == nil {
			v.assignCards(vm.Ref)
			v.guests.PoweredOn(vm, v.localPath(v.syncDrive(vm.Ref)))
		}
		return ended
	}
	task := c.startTask(req.This, "powerOn", c.delays.PowerOn, func() outcome { return c.change(PowerOn, ifSound(powerOn)) })
	return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: task}}
}

func (c *call) PowerOffVMTask(req *types.PowerOffVM_Task) soap.HasFault {
	task := c.startTask(req.This, "powerOff", c.delays.PowerOff, func() outcome { return c.change(PowerOff, ifSound(c.powerOff)) })
	return &methods.PowerOffVM_TaskBody{Res: &types.PowerOffVM_TaskResponse{Returnval: task}}
}

func (c *call) powerOff(vm VM) outcome {
	ended := delegate(c, vm.Ref, func(source *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
		return source.PowerOffVMTask(ctx, &types.PowerOffVM_Task{This: vm.Ref})
	})
	if ended.fault == nil {
		c.vcenter.releaseCards(vm)
		c.vcenter.syncDrive(vm.Ref)
		c.vcenter.guests.PoweredOff(vm)
	}
	return ended
}

func (c *call) ReconfigVMTask(req *types.ReconfigVM_Task) soap.HasFault {
	v := c.vcenter
	task := c.startTask(req.This, "reconfigVm", 0, func() outcome {
		v.storeISOPaths(&req.Spec)
		vm, ok := v.describe(req.This)
		if ok {
			fault := c.reconfigureFault(vm, req.Spec)
			if fault != nil {
				return outcome{fault: fault}
			}
		}
		defer v.syncDrive(req.This)
		defer v.listOnISODatastore(req.This)
		return delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.ReconfigVMTask(ctx, req)
		})
	})
	return &methods.ReconfigVM_TaskBody{Res: &types.ReconfigVM_TaskResponse{Returnval: task}}
}

// reconfigureFault returns why vCenter would not make a change, or nil. It may wait for an answer.
func (c *call) reconfigureFault(vm VM, spec types.VirtualMachineConfigSpec) types.BaseMethodFault {
	fault := stateFault(vm)
	if fault != nil {
		return fault
	}
	switch {
	case vm.Suspended && len(spec.DeviceChange) > 0:
		return &types.InvalidPowerState{RequestedState: types.VirtualMachinePowerStatePoweredOff, ExistingState: types.VirtualMachinePowerStateSuspended}
	case removesBootDisk(vm, spec):
		return &types.InvalidArgument{InvalidProperty: "configSpec.bootOptions.bootOrder"}
	case erasesDelta(spec):
		return &types.InvalidDeviceOperation{}
	case opensLockedTray(vm, spec):
		return c.askAboutTray()
	}
	return nil
}

func (c *call) DestroyTask(req *types.Destroy_Task) soap.HasFault {
	destroy := func(vm VM) outcome {
		lost := c.vcenter.filesLostWith(vm)
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.DestroyTask(ctx, req)
		})
		if ended.fault == nil {
			c.vcenter.releaseCards(vm)
			c.vcenter.leaveRules(vm)
			ended.fault = c.vcenter.eraseFiles(lost)
		}
		return ended
	}
	task := c.startTask(req.This, "destroy", c.delays.Destroy, func() outcome { return c.change(Destroy, ifSound(destroy)) })
	return &methods.Destroy_TaskBody{Res: &types.Destroy_TaskResponse{Returnval: task}}
}

func (c *call) UnregisterVM(req *types.UnregisterVM) soap.HasFault {
	unregister := func(described VM) outcome {
		vm, ok := c.vcenter.registry.Get(req.This).(*simulator.VirtualMachine)
		if !ok {
			return outcome{fault: &types.ManagedObjectNotFound{Obj: req.This}}
		}
		var refusal *soap.Fault
		c.vcenter.alone(func() {
			ctx := c.context()
			ctx.WithLock(vm, func() { refusal = vm.UnregisterVM(ctx, req).Fault() })
		})
		if refusal != nil {
			return outcome{fault: refusal.VimFault().(types.BaseMethodFault)}
		}
		c.vcenter.leaveRules(described)
		return outcome{}
	}
	ended := c.inTurn(req.This, func() outcome { return c.change(Unregister, unregister) })
	if ended.fault != nil {
		return &methods.UnregisterVMBody{Fault_: simulator.Fault("", ended.fault)}
	}
	return &methods.UnregisterVMBody{Res: &types.UnregisterVMResponse{}}
}
