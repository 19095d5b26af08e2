package vsphere

import (
	"cmp"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Trouble says why the VM does not run, or returns nil.
func (vm *VM) Trouble() error {
	switch {
	case vm.UUID == "":
		return vm.unreadable()
	case vm.disconnected():
		return problem.Config(platform.ReasonHostDisconnected, "vCenter cannot reach the VM's host, and the VM may still run there; reconnect the host")
	case vm.orphaned():
		return problem.Config(platform.ReasonOrphaned, "the VM is orphaned: vCenter lists it, but its host no longer has it")
	case vm.awaitsPerson():
		return problem.Config(platform.ReasonAwaitsAnswer, "the VM is halted until someone answers in vCenter: %q", vm.question.Text)
	case vm.suspended:
		return problem.Config(platform.ReasonSuspended, "the VM is suspended")
	case !vm.PoweredOn:
		return problem.Config(platform.ReasonPoweredOff, "the VM was powered off")
	}
	return nil
}

// Changeable reports whether vCenter would take a change to the VM's settings now.
func (vm *VM) Changeable() bool {
	return vm.connection == types.VirtualMachineConnectionStateConnected && !vm.awaitsPerson()
}

// awaitsPerson reports whether the VM is halted on a question other than the one that an eject answers itself.
func (vm *VM) awaitsPerson() bool { return vm.question != nil && !isTrayQuestion(vm.question) }

func (vm *VM) orphaned() bool { return vm.connection == types.VirtualMachineConnectionStateOrphaned }

func (vm *VM) disconnected() bool {
	return vm.connection == types.VirtualMachineConnectionStateDisconnected
}

// unreadable is the problem of a VM that shows no configuration. Nothing proves whose it is, so it is never touched.
func (vm *VM) unreadable() error {
	directory := cmp.Or(vm.directory(), "its directory")
	return problem.Config(platform.ReasonInaccessible, "vCenter cannot read the VM %s (it is %s); restore its datastore or host, or remove "+
		"the VM from the inventory, which leaves its files in %s; %s", vm.ID, vm.connection, directory, checkForVolumes)
}
