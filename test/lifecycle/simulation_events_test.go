package lifecycle

import (
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// simulatedEvent is something that happens between two rounds, either to the pool or to one of its VMs.
type simulatedEvent struct {
	name   string
	toPool func(*simulation)
	toVM   func(*simulation, *fake.VM)
}

var simulatedEvents = []simulatedEvent{
	{name: "scale up", toPool: func(s *simulation) { s.scale(2 + s.dice.Int32N(2)) }},
	{name: "scale down", toPool: func(s *simulation) { s.scale(s.dice.Int32N(2)) }},
	{name: "scale to zero", toPool: func(s *simulation) { s.scale(0) }},
	{name: "change the spares", toPool: func(s *simulation) { s.edit(spares(s.dice.Int32N(2))) }},
	{name: "change the template", toPool: func(s *simulation) { s.edit(moreCPUs) }},
	{name: "drain a domain", toPool: (*simulation).drainDomain},
	{name: "hold or free drains", toPool: func(s *simulation) { s.hub.holdDrain = !s.hub.holdDrain }},
	{name: "fill a domain", toPool: func(s *simulation) { s.cloud.Full[hub.VSphere.ViewPool(s.pool()).Domain("")] = true }},
	{name: "slow down creates", toPool: func(s *simulation) { s.cloud.CreateTakes = 30 * time.Second }},
	{name: "let time pass", toPool: func(*simulation) { time.Sleep(40 * time.Minute) }},
	{name: "mend everything", toPool: (*simulation).mend},
	{name: "delete a Machine", toPool: (*simulation).deleteMachine},
	{name: "delete a Machine during an outage", toPool: (*simulation).deleteMachineDuringOutage},

	{name: "ask to replace", toVM: (*simulation).askToReplace},
	{name: "power off", toVM: func(_ *simulation, vm *fake.VM) { vm.PoweredOn = false }},
	{name: "disconnect the host of", toVM: func(_ *simulation, vm *fake.VM) { vm.Trouble = platform.ReasonHostDisconnected }},
	{name: "lose the datastore of", toVM: func(_ *simulation, vm *fake.VM) { vm.Trouble = platform.ReasonInaccessible }},
	{name: "register again", toVM: func(s *simulation, vm *fake.VM) { s.cloud.Reregister(vm) }},
	{name: "migrate the disks of", toVM: (*simulation).migrateDisks},
	{name: "restore the system disk of", toVM: (*simulation).restoreSystemDisk},
	{name: "restore a copy of", toVM: (*simulation).restoreCopy},
	{name: "replace with a copy", toVM: (*simulation).replaceWithCopy},
	{name: "change the BIOS UUID of", toVM: (*simulation).changeRecordedBIOSUUID},
	{name: "upgrade from the first release with", toVM: (*simulation).upgrade},
	{name: "attach a volume to", toVM: func(s *simulation, vm *fake.VM) { s.attachVolume(vm) }},
	{name: "leave a volume in the directory of", toVM: (*simulation).leaveVolume},
	{name: "snapshot a volume of", toVM: (*simulation).snapshotVolume},
	{name: "swap a disk of", toVM: (*simulation).swapDisk},
	{name: "delete the Agent of", toVM: (*simulation).deleteAgent},
	{name: "delete the record of", toVM: (*simulation).deleteRecord},
}

func (s *simulation) drainDomain() {
	if len(s.pool().Spec.VSphere.FailureDomains) > 0 {
		s.edit(domainIn(v1alpha1.DomainDraining))
		s.letReplacementsCome()
	}
}

func (s *simulation) askToReplace(vm *fake.VM) {
	member := s.memberOf(vm)
	if member != nil {
		s.annotate(member, v1alpha1.AnnotationReplace, "true")
		s.letReplacementsCome()
	}
}

// letReplacementsCome runs the rounds that a new VM takes, since no node is retired before.
func (s *simulation) letReplacementsCome() {
	for range 4 {
		s.faultyRound()
	}
}

func (s *simulation) deleteMachine() {
	machines := s.machines()
	if len(machines) > 0 {
		s.api.Delete(machines[s.dice.IntN(len(machines))])
	}
}

func (s *simulation) deleteMachineDuringOutage() {
	s.fault("outage")
	s.deleteMachine()
	for range 5 {
		s.hub.reconcile()
	}
}

func (s *simulation) migrateDisks(vm *fake.VM) {
	for _, disk := range vm.Disks {
		disk.File = "moved/" + disk.File
	}
}

func (s *simulation) restoreSystemDisk(vm *fake.VM) {
	// Until the record has the disk, any that is in its slot is taken for it.
	if len(vm.Disks) > 0 && vm.Disks[0].Slot == 0 {
		vm.Disks[0].ID += "-restored"
	}
}

// recorded reports whether the pool has had the chance to write down what the VM is.
func (s *simulation) recorded(vm *fake.VM) bool {
	member := s.memberOf(vm)
	return member != nil && member.Status.Record.InstanceUUID != ""
}

func (s *simulation) restoreCopy(vm *fake.VM) {
	restored := s.cloud.Copy(vm, vm.Name+"-restored")
	s.foreign = append(s.foreign, restored)
	s.foreignDisks = append(s.foreignDisks, restored.Disks...)
}

// replaceWithCopy deletes a VM and restores its backup under its name.
func (s *simulation) replaceWithCopy(vm *fake.VM) {
	if !s.recorded(vm) {
		return
	}
	s.restoreCopy(vm)
	s.foreign[len(s.foreign)-1].Name = vm.Name
	s.cloud.Remove(vm)
	s.ownDisks = slices.DeleteFunc(s.ownDisks, func(disk *fake.Disk) bool { return slices.Contains(vm.Disks, disk) })
}

func (s *simulation) changeRecordedBIOSUUID(vm *fake.VM) {
	if s.recorded(vm) {
		s.changeBIOSUUID(vm)
	}
}

// upgrade leaves out a VM whose BIOS UUID has changed, which the first release could not have kept track of.
func (s *simulation) upgrade(vm *fake.VM) {
	if s.recorded(vm) && s.memberOf(vm).Status.VM.BIOSUUID == vm.BIOSUUID && len(s.memberOf(vm).Status.Record.FormerBIOSUUIDs) == 0 {
		s.forgetIdentity(vm)
	}
}

func (s *simulation) attachVolume(vm *fake.VM) *fake.Disk {
	volume := s.cloud.AttachVolume(vm)
	s.foreignDisks = append(s.foreignDisks, volume)
	return volume
}

func (s *simulation) leaveVolume(vm *fake.VM) {
	volume := s.attachVolume(vm)
	detachDisk(vm, volume)
	vm.InDirectory = append(vm.InDirectory, volume)
}

func (s *simulation) snapshotVolume(vm *fake.VM) {
	volume := s.attachVolume(vm)
	detachDisk(vm, volume)
	vm.InSnapshot = append(vm.InSnapshot, volume)
}

// swapDisk replaces a VM's further disk with somebody else's, which gets its slot and its file name.
func (s *simulation) swapDisk(vm *fake.VM) {
	i := slices.IndexFunc(vm.Disks, func(disk *fake.Disk) bool { return disk.Slot == 1 })
	if i < 0 || !s.recorded(vm) {
		return
	}
	removed := vm.Disks[i]
	detachDisk(vm, removed)
	s.ownDisks = slices.DeleteFunc(s.ownDisks, func(disk *fake.Disk) bool { return disk == removed })
	theirs := s.cloud.AttachDisk(vm, 1)
	theirs.File = removed.File
	s.foreignDisks = append(s.foreignDisks, theirs)
}

func (s *simulation) deleteAgent(vm *fake.VM) {
	agent := s.agentOf(vm)
	if agent != nil {
		s.api.Delete(agent)
	}
}

func (s *simulation) deleteRecord(vm *fake.VM) {
	member := s.memberOf(vm)
	// Under Retain this is how a person asks for the VM to be left behind.
	if member != nil && !s.braked {
		s.api.Delete(member)
	}
}
