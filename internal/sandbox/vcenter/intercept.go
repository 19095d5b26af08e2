package vcenter

import (
	"cmp"
	"os"
	"strings"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// call stands in for a simulator object during one request. The simulator finds its methods by name.
type call struct {
	vcenter   *VCenter
	request   simulator.Context
	target    types.ManagedObjectReference
	byProduct bool
	delays    Delays
}

func (c *call) Reference() types.ManagedObjectReference { return c.target }

// Lock and Unlock opt out of the simulator's locking, which delegate does when it is needed.
func (*call) Lock()   {}
func (*call) Unlock() {}

// context returns a context of its own, because the simulator's locks are re-entrant per context.
func (c *call) context() *simulator.Context {
	ctx := c.request
	return &ctx
}

func (v *VCenter) intercept(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	switch method.This.Type + "." + method.Name {
	case "Folder.CreateVM_Task", "VirtualMachine.CloneVM_Task", "VirtualMachine.PowerOnVM_Task", "VirtualMachine.PowerOffVM_Task",
		"VirtualMachine.Destroy_Task", "VirtualMachine.UnregisterVM", "VirtualMachine.ReconfigVM_Task", "VirtualMachine.AnswerVM",
		"FileManager.DeleteDatastoreFile_Task", "FileManager.MoveDatastoreFile_Task":
	default:
		return nil, nil
	}
	if ctx.Session == nil || v.registry.Get(method.This) == nil {
		return nil, nil // The simulator has the right fault for these.
	}
	c := &call{vcenter: v, request: *ctx, target: method.This, byProduct: ctx.Session.UserName != adminUser}
	if c.byProduct {
		v.mu.Lock()
		c.delays = v.delays
		v.mu.Unlock()
	}
	// The simulator prefers whatever the session finds under This to the handler that we return.
	method.This = types.ManagedObjectReference{}
	return c, nil
}

type vmName struct {
	folder types.ManagedObjectReference
	name   string
}

var nameEscaper = strings.NewReplacer("%", "%25", "/", "%2f", `\`, "%5c")

// startCreate holds the VM's name from the moment of the call, so that a create in flight is a duplicate too.
func (c *call) startCreate(taskName string, name vmName, pool *types.ManagedObjectReference, create func() outcome) types.ManagedObjectReference {
	v := c.vcenter
	v.mu.Lock()
	inFlight := v.creating[name]
	v.creating[name] = true
	v.mu.Unlock()

	return c.startTask(c.target, taskName, c.delays.Create, func() (ended outcome) {
		var namesake mo.Entity
		inspect(v, name.folder, func(folder *simulator.Folder) {
			namesake = v.registry.FindByName(nameEscaper.Replace(name.name), folder.ChildEntity)
		})
		switch {
		case namesake != nil:
			ended.fault = &types.DuplicateName{Name: name.name, Object: namesake.Reference()}
		case inFlight:
			ended.fault = &types.DuplicateName{Name: name.name, Object: name.folder}
		case c.outOfCapacity(pool, FullAtCreate):
			ended.fault = &types.InsufficientResourcesFault{}
		default:
			ended = create()
		}
		if !inFlight {
			v.mu.Lock()
			delete(v.creating, name)
			v.mu.Unlock()
		}
		vm := VM{Name: name.name}
		if ref, ok := ended.result.(types.ManagedObjectReference); ok {
			vm, _ = v.describe(ref)
		}
		v.record(c.operation(Create, vm), ended.fault)
		return ended
	})
}

func (c *call) outOfCapacity(pool *types.ManagedObjectReference, moment CapacityFault) bool {
	v := c.vcenter
	for c.byProduct && pool != nil {
		v.mu.Lock()
		full := v.capacity[*pool] == moment
		v.mu.Unlock()
		if full {
			return true
		}
		if !inspect(v, *pool, func(p *simulator.ResourcePool) { pool = p.Parent }) {
			break
		}
	}
	return false
}

// checkCreate refuses the specs that would make the simulator panic.
func (v *VCenter) checkCreate(req *types.CreateVM_Task) types.BaseMethodFault {
	if v.registry.Get(req.Pool) == nil {
		return &types.ManagedObjectNotFound{Obj: req.Pool}
	}
	var home object.DatastorePath
	if req.Config.Files == nil || !home.FromString(req.Config.Files.VmPathName) || v.named("Datastore", home.Datastore) == nil {
		return &types.InvalidDatastore{Name: home.Datastore}
	}
	for _, change := range req.Config.DeviceChange {
		backing, ok := change.GetVirtualDeviceConfigSpec().Device.GetVirtualDevice().Backing.(*types.VirtualEthernetCardNetworkBackingInfo)
		if ok && v.named("Network", backing.DeviceName) == nil && v.named("DistributedVirtualPortgroup", backing.DeviceName) == nil {
			return &types.InvalidDeviceBacking{}
		}
	}
	return nil
}

func (c *call) CreateVMTask(req *types.CreateVM_Task) soap.HasFault {
	// The simulator's own UUIDs derive from the path, and so repeat across vCenters and on recreation.
	req.Config.Uuid = cmp.Or(req.Config.Uuid, uuid.NewString())
	req.Config.InstanceUuid = cmp.Or(req.Config.InstanceUuid, uuid.NewString())
	task := c.startCreate("createVm", vmName{req.This, req.Config.Name}, &req.Pool, func() outcome {
		if fault := c.vcenter.checkCreate(req); fault != nil {
			return outcome{fault: fault}
		}
		return delegate(c, req.This, func(f *simulator.Folder, ctx *simulator.Context) soap.HasFault { return f.CreateVMTask(ctx, req) })
	})
	return &methods.CreateVM_TaskBody{Res: &types.CreateVM_TaskResponse{Returnval: task}}
}

func (c *call) CloneVMTask(req *types.CloneVM_Task) soap.HasFault {
	task := c.startCreate("cloneVm", vmName{req.Folder, req.Name}, req.Spec.Location.Pool, func() outcome {
		cloned := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.CloneVMTask(ctx, req)
		})
		clone, ok := cloned.result.(types.ManagedObjectReference)
		if !ok || req.Spec.Config == nil {
			return cloned
		}
		// vCenter applies the whole spec to a clone; the simulator leaves these fields out.
		spec := req.Spec.Config
		rest := &types.ReconfigVM_Task{This: clone, Spec: types.VirtualMachineConfigSpec{
			Uuid: spec.Uuid, InstanceUuid: spec.InstanceUuid, Annotation: spec.Annotation, Flags: spec.Flags,
			BootOptions: spec.BootOptions, Firmware: spec.Firmware, GuestId: spec.GuestId,
		}}
		cloned.fault = delegate(c, clone, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.ReconfigVMTask(ctx, rest)
		}).fault
		return cloned
	})
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task}}
}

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

func (c *call) PowerOnVMTask(req *types.PowerOnVM_Task) soap.HasFault {
	v := c.vcenter
	powerOn := func(vm VM) outcome {
		if c.outOfCapacity(vm.pool, FullAtPowerOn) {
			return outcome{fault: &types.InsufficientResourcesFault{}}
		}
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.PowerOnVMTask(ctx, req)
		})
		if ended.fault == nil {
			v.guests.PoweredOn(vm, v.localPath(v.syncDrive(vm.Ref)))
		}
		return ended
	}
	task := c.startTask(req.This, "powerOn", c.delays.PowerOn, func() outcome { return c.change(PowerOn, powerOn) })
	return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: task}}
}

func (c *call) PowerOffVMTask(req *types.PowerOffVM_Task) soap.HasFault {
	v := c.vcenter
	powerOff := func(vm VM) outcome {
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.PowerOffVMTask(ctx, req)
		})
		if ended.fault == nil {
			v.answer(vm.Ref, false)
			v.syncDrive(vm.Ref)
			v.guests.PoweredOff(vm)
		}
		return ended
	}
	task := c.startTask(req.This, "powerOff", c.delays.PowerOff, func() outcome { return c.change(PowerOff, powerOff) })
	return &methods.PowerOffVM_TaskBody{Res: &types.PowerOffVM_TaskResponse{Returnval: task}}
}

func (c *call) DestroyTask(req *types.Destroy_Task) soap.HasFault {
	destroy := func(vm VM) outcome {
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.DestroyTask(ctx, req)
		})
		if ended.fault == nil {
			ended.fault = c.vcenter.eraseDisks(vm)
		}
		return ended
	}
	task := c.startTask(req.This, "destroy", c.delays.Destroy, func() outcome { return c.change(Destroy, destroy) })
	return &methods.Destroy_TaskBody{Res: &types.Destroy_TaskResponse{Returnval: task}}
}

// eraseDisks deletes every disk that was attached to a destroyed VM, wherever its file is, as vCenter does.
func (v *VCenter) eraseDisks(vm VM) types.BaseMethodFault {
	for _, disk := range vm.Disks() {
		for _, file := range []string{disk.File, strings.TrimSuffix(disk.File, ".vmdk") + "-flat.vmdk"} {
			if err := os.Remove(v.localPath(file)); err != nil && !os.IsNotExist(err) {
				return &types.CannotDeleteFile{FileFault: types.FileFault{File: file}}
			}
		}
	}
	return nil
}

func (c *call) UnregisterVM(req *types.UnregisterVM) soap.HasFault {
	ended := c.change(Unregister, func(VM) (ended outcome) {
		vm, ok := c.vcenter.registry.Get(req.This).(*simulator.VirtualMachine)
		if !ok {
			return outcome{fault: &types.ManagedObjectNotFound{Obj: req.This}}
		}
		ctx := c.context()
		ctx.WithLock(vm, func() {
			if f := vm.UnregisterVM(ctx, req).Fault(); f != nil {
				ended.fault = f.VimFault().(types.BaseMethodFault)
			}
		})
		return ended
	})
	if ended.fault != nil {
		return &methods.UnregisterVMBody{Fault_: simulator.Fault("", ended.fault)}
	}
	return &methods.UnregisterVMBody{Res: &types.UnregisterVMResponse{}}
}
