package vsphere

import (
	"context"
	"path"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

// VM is a virtual machine as vCenter last showed it.
type VM struct {
	ID, Name, UUID string
	Marker         Marker
	PoweredOn      bool

	notes string
	pool  moRef
	// detail is set by Get and Find.
	detail *mo.VirtualMachine
}

var vmProperties = []string{
	"name", "resourcePool", "config.uuid", "config.annotation", "config.hardware.device", "config.files", "config.bootOptions",
	"runtime.powerState", "runtime.question", "snapshot",
}

func vmRef(id string) moRef { return moRef{Type: "VirtualMachine", Value: id} }

func (vm *VM) set(p types.DynamicProperty) {
	text, _ := p.Val.(string)
	switch p.Name {
	case "name":
		vm.Name = displayed(text)
	case "config.uuid":
		vm.UUID = strings.ToLower(text)
	case "config.annotation":
		vm.notes, vm.Marker = text, parseMarker(text)
	case "runtime.powerState":
		vm.PoweredOn = p.Val == types.VirtualMachinePowerStatePoweredOn
	case "resourcePool":
		vm.pool, _ = p.Val.(moRef)
	}
}

// Get reads a VM by its ID. It returns nil only if vCenter says that there is no such object.
func (s *Session) Get(ctx context.Context, id string) (*VM, error) {
	detail, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), vmProperties...)
	if isGone(err) {
		return nil, nil
	} else if err != nil {
		return nil, s.explain("reading the VM", err)
	}
	if detail.Config == nil || detail.Config.Uuid == "" {
		return nil, problem.Passing("VMInaccessible", "vCenter cannot read the VM %s; check its host and datastore", id)
	}
	vm := &VM{
		ID: id, Name: displayed(detail.Name), UUID: strings.ToLower(detail.Config.Uuid),
		Marker: parseMarker(detail.Config.Annotation), notes: detail.Config.Annotation,
		PoweredOn: detail.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn, detail: detail,
	}
	if detail.ResourcePool != nil {
		vm.pool = *detail.ResourcePool
	}
	return vm, nil
}

// Find returns the VMs with a BIOS UUID, in any datacenter and under any name.
func (s *Session) Find(ctx context.Context, uuid string) ([]*VM, error) {
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	found, err := methods.FindAllByUuid(ctx, s.vim, &types.FindAllByUuid{This: *s.vim.ServiceContent.SearchIndex, Uuid: uuid, VmSearch: true})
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

// inDirectory reports whether a datastore path lies in the VM's own directory.
func (vm *VM) inDirectory(file string) bool {
	var home, other object.DatastorePath
	return home.FromString(vm.detail.Config.Files.VmPathName) && other.FromString(file) &&
		home.Datastore == other.Datastore && strings.HasPrefix(other.Path, path.Dir(home.Path)+"/")
}

func (s *Session) object(id string) *object.VirtualMachine {
	return object.NewVirtualMachine(s.vim, vmRef(id))
}

func (s *Session) reconfigure(ctx context.Context, id string, spec types.VirtualMachineConfigSpec) error {
	return s.run(ctx, func() (*object.Task, error) { return s.object(id).Reconfigure(ctx, spec) })
}

// Mark writes the marker into a VM's notes.
func (s *Session) Mark(ctx context.Context, vm *VM, marker Marker) error {
	return s.explain("marking the VM", s.reconfigure(ctx, vm.ID, types.VirtualMachineConfigSpec{Annotation: marker.into(vm.notes)}))
}
