package vsphere

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
)

// VM is a virtual machine as vCenter last showed it.
type VM struct {
	ID, Name, UUID string
	Marker         platform.Marker
	PoweredOn      bool

	instanceUUID    string
	revision        string
	cpus, memoryMiB int32
	suspended       bool
	connection      types.VirtualMachineConnectionState
	question        *types.VirtualMachineQuestionInfo
	pool, host      moRef
	// detail is set by Get and Find.
	detail *mo.VirtualMachine
}

var vmProperties = []string{
	"name", "resourcePool", "config.uuid", "config.instanceUuid", "config.annotation", "config.hardware.device", "config.files",
	"config.bootOptions", "runtime.powerState", "runtime.connectionState", "runtime.question", "snapshot", "summary.config.vmPathName",
	"datastore", "runtime.host", "config.changeVersion", "config.hardware.numCPU", "config.hardware.memoryMB",
}

const vmType = "VirtualMachine"

func vmRef(id string) moRef { return moRef{Type: vmType, Value: id} }

// set stores one of the inventoryProperties. One without a value is unset.
func (vm *VM) set(p types.DynamicProperty) {
	text, _ := p.Val.(string)
	switch p.Name {
	case "name":
		vm.Name = displayed(text)
	case "config.uuid":
		vm.UUID = strings.ToLower(text)
	case "config.instanceUuid":
		vm.instanceUUID = strings.ToLower(text)
	case "config.annotation":
		vm.Marker = parseMarker(text)
	case "config.changeVersion":
		vm.revision = text
	case "config.hardware.numCPU":
		vm.cpus, _ = p.Val.(int32)
	case "config.hardware.memoryMB":
		vm.memoryMiB, _ = p.Val.(int32)
	case "runtime.powerState":
		vm.PoweredOn = p.Val == types.VirtualMachinePowerStatePoweredOn
		vm.suspended = p.Val == types.VirtualMachinePowerStateSuspended
	case "runtime.connectionState":
		vm.connection, _ = p.Val.(types.VirtualMachineConnectionState)
	case "runtime.question":
		vm.question = nil
		question, ok := p.Val.(types.VirtualMachineQuestionInfo)
		if ok {
			vm.question = &question
		}
	case "runtime.host":
		vm.host, _ = p.Val.(moRef)
	case "resourcePool":
		vm.pool, _ = p.Val.(moRef)
	}
}

// Get reads a VM by its ID. It returns nil only if vCenter says that there is no such object.
func (s *Session) Get(ctx context.Context, id string) (*VM, error) {
	detail, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), vmProperties...)
	if isGone(err) {
		return nil, nil
	}
	if err != nil {
		return nil, s.explain("reading the VM", err)
	}
	vm := &VM{
		ID:         id,
		Name:       displayed(detail.Name),
		PoweredOn:  detail.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn,
		suspended:  detail.Runtime.PowerState == types.VirtualMachinePowerStateSuspended,
		connection: detail.Runtime.ConnectionState,
		question:   detail.Runtime.Question,
		detail:     detail,
	}
	if detail.Config == nil || detail.Config.Uuid == "" {
		return nil, vm.unreadable()
	}
	vm.UUID = strings.ToLower(detail.Config.Uuid)
	vm.instanceUUID = strings.ToLower(detail.Config.InstanceUuid)
	vm.Marker = parseMarker(detail.Config.Annotation)
	vm.revision = detail.Config.ChangeVersion
	vm.cpus = detail.Config.Hardware.NumCPU
	vm.memoryMiB = detail.Config.Hardware.MemoryMB
	if detail.Runtime.Host != nil {
		vm.host = *detail.Runtime.Host
	}
	if detail.ResourcePool != nil {
		vm.pool = *detail.ResourcePool
	}
	return vm, nil
}

// Find returns the VMs with a BIOS UUID, in any datacenter and under any name.
func (s *Session) Find(ctx context.Context, uuid string) ([]*VM, error) {
	return s.findBy(ctx, platform.ByBIOSUUID, uuid)
}

func (s *Session) findBy(ctx context.Context, by platform.UUIDKind, uuid string) ([]*VM, error) {
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	found, err := methods.FindAllByUuid(ctx, s.vim, &types.FindAllByUuid{
		This:         *s.vim.ServiceContent.SearchIndex,
		Uuid:         uuid,
		VmSearch:     true,
		InstanceUuid: new(by == platform.ByInstanceUUID),
	})
	if err != nil {
		return nil, s.explain("looking for the VM", err)
	}
	var vms []*VM
	for _, ref := range found.Returnval {
		vm, err := s.Get(ctx, ref.Value)
		if err != nil {
			return nil, err
		}
		if vm != nil {
			vms = append(vms, vm)
		}
	}
	return vms, nil
}

func (vm *VM) devices() object.VirtualDeviceList { return vm.detail.Config.Hardware.Device }

// MAC is the first adapter's address, in lower case with hyphens.
func (vm *VM) MAC() string {
	for _, device := range vm.devices() {
		if nic, ok := device.(types.BaseVirtualEthernetCard); ok {
			return strings.ReplaceAll(strings.ToLower(nic.GetVirtualEthernetCard().MacAddress), ":", "-")
		}
	}
	return ""
}

// directory is the datastore path of the VM's own directory, or nothing if that is not known.
func (vm *VM) directory() string {
	if vm.detail == nil {
		return ""
	}
	// The summary outlasts the configuration of an inaccessible VM.
	vmx := vm.detail.Summary.Config.VmPathName
	if vm.detail.Config != nil {
		vmx = cmp.Or(vm.detail.Config.Files.VmPathName, vmx)
	}
	var home object.DatastorePath
	if !home.FromString(vmx) {
		return ""
	}
	home.Path = path.Dir(home.Path)
	return home.String()
}

// inDirectory reports whether a datastore path lies in the VM's own directory.
func (vm *VM) inDirectory(file string) bool {
	var other object.DatastorePath
	return other.FromString(file) && strings.HasPrefix(other.String(), vm.directory()+"/")
}

func (s *Session) vmObject(id string) *object.VirtualMachine {
	return object.NewVirtualMachine(s.vim, vmRef(id))
}

func (s *Session) reconfigure(ctx context.Context, id string, spec types.VirtualMachineConfigSpec) error {
	return s.runTask(ctx, func() (*object.Task, error) { return s.vmObject(id).Reconfigure(ctx, spec) })
}

// InstanceUUID reads the UUID that no two VMs of a vCenter share, not even a VM and its restored copy.
func (s *Session) InstanceUUID(ctx context.Context, id string) (string, error) {
	vm, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), "config.instanceUuid")
	if err != nil {
		return "", s.explain("reading the VM", err)
	}
	if vm.Config == nil {
		return "", nil
	}
	return strings.ToLower(vm.Config.InstanceUuid), nil
}
