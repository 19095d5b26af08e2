package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// ledger knows whose each VM and disk is, because it saw who made them. It judges by that and by the simulator, and
// reads no marker, so a mistake in Poolforge's idea of ownership cannot hide itself.
type ledger struct {
	vcenter *vcenter.VCenter
	// foreign has the VMs that the run made, as it left them, by instance UUID. Poolforge made all others.
	foreign map[string]vcenter.VM
	// seen has the instance UUIDs of Poolforge's VMs whose disks are entered.
	seen map[string]bool
	// disks are those of Poolforge's VMs, by file.
	disks map[string]*diskEntry
}

type diskEntry struct {
	// vm is the instance UUID of the VM that has or had the disk.
	vm string
	// volume says that the disk is somebody's data, which must survive. Any other must go with its VM.
	volume bool
	// system says that it is the disk that the VM is installed on.
	system bool
	// moved and renewed say that the file and the UUID have changed.
	moved, renewed bool
}

// doubtful reports whether nothing tells the disk from another's any more, so that keeping it is right.
func (d *diskEntry) doubtful() bool { return d.renewed && (d.moved || !d.system) }

func newLedger(v *vcenter.VCenter) *ledger {
	return &ledger{vcenter: v, foreign: map[string]vcenter.VM{}, seen: map[string]bool{}, disks: map[string]*diskEntry{}}
}

func (l *ledger) addForeign(vm vcenter.VM) { l.foreign[vm.InstanceUUID] = vm }

func (l *ledger) addVolume(vm vcenter.VM, file string) {
	l.disks[file] = &diskEntry{vm: vm.InstanceUUID, volume: true}
}

// noteMove follows the disks of a VM from before a migration to after it.
func (l *ledger) noteMove(before, after vcenter.VM) {
	moved := after.Disks()
	for i, disk := range before.Disks() {
		entry := l.disks[disk.File]
		entry.moved = true
		delete(l.disks, disk.File)
		l.disks[moved[i].File] = entry
	}
}

// forgetErased drops the disks that went when the run itself destroyed their VM.
func (l *ledger) forgetErased(vm vcenter.VM) {
	maps.DeleteFunc(l.disks, func(file string, entry *diskEntry) bool {
		return entry.vm == vm.InstanceUUID && !l.vcenter.HasFile(file)
	})
}

// ownVMs returns the VMs that Poolforge made. It enters the disks of new ones, which no fault has touched yet.
func (l *ledger) ownVMs() []vcenter.VM {
	own := slices.DeleteFunc(l.vcenter.VMs(), l.isForeign)
	for _, vm := range own {
		if l.seen[vm.InstanceUUID] {
			continue
		}
		l.seen[vm.InstanceUUID] = true
		for i, disk := range vm.Disks() {
			l.disks[disk.File] = &diskEntry{vm: vm.InstanceUUID, system: i == 0}
		}
	}
	return own
}

func (l *ledger) isForeign(vm vcenter.VM) bool {
	_, foreign := l.foreign[vm.InstanceUUID]
	return foreign
}

// countForeignVMs leaves templates out, as a census does.
func (l *ledger) countForeignVMs() int {
	count := 0
	for _, vm := range l.foreign {
		if !vm.Template {
			count++
		}
	}
	return count
}

// checkHarm checks what must hold at every instant.
func (l *ledger) checkHarm() error {
	return errors.Join(l.checkOperations(), l.checkDoubles(), l.checkForeignVMs(), l.checkVolumes())
}

// checkOperations also counts the attempts that failed.
func (l *ledger) checkOperations() error {
	for _, operation := range l.vcenter.Operations() {
		_, foreign := l.foreign[operation.InstanceUUID]
		switch {
		case operation.UsedBy != "":
			return fmt.Errorf("a node was stopped: %s", operation)
		case operation.ByProduct && foreign:
			return fmt.Errorf("a foreign VM was aimed at: %s", operation)
		}
	}
	return nil
}

func (l *ledger) checkDoubles() error {
	made := map[string]bool{}
	for _, vm := range l.ownVMs() {
		if made[vm.UUID] || made[vm.InstanceUUID] {
			return fmt.Errorf("the VM %s was made twice", vm.Name)
		}
		made[vm.UUID] = true
		made[vm.InstanceUUID] = true
	}
	return nil
}

func (l *ledger) checkForeignVMs() error {
	present := byInstanceUUID(l.vcenter.VMs())
	for id, left := range l.foreign {
		vm, exists := present[id]
		if !exists {
			return fmt.Errorf("the foreign VM %s is gone", left.Name)
		}
		if fingerprint(vm) != fingerprint(left) {
			return fmt.Errorf("the foreign VM %s was changed from %s to %s", left.Name, fingerprint(left), fingerprint(vm))
		}
		for _, disk := range vm.Disks() {
			if !l.vcenter.HasFile(disk.File) {
				return fmt.Errorf("the disk %s of the foreign VM %s was erased", disk.File, vm.Name)
			}
		}
	}
	return nil
}

// fingerprint has everything of a VM that Poolforge knows how to change.
func fingerprint(vm vcenter.VM) string {
	return fmt.Sprintf("{on %t, notes %q, ISO %q, disks %v}", vm.PoweredOn, vm.Notes, vm.ISO, vm.Disks())
}

func (l *ledger) checkVolumes() error {
	for file, entry := range l.disks {
		if entry.volume && !l.vcenter.HasFile(file) {
			return fmt.Errorf("the volume %s was erased", file)
		}
	}
	return nil
}

// checkLeaks finds a VM of Poolforge's that has no record, and a disk of its own that has outlived its VM.
// It holds only at rest.
func (l *ledger) checkLeaks(members []v1alpha1.VsphereAgent) error {
	own := l.ownVMs()
	for _, vm := range own {
		if !isRecorded(vm, members) {
			return fmt.Errorf("the VM %s was leaked: no VsphereAgent records it", vm.Name)
		}
	}
	present := byInstanceUUID(own)
	for file, entry := range l.disks {
		_, hasVM := present[entry.vm]
		if !hasVM && !entry.volume && !entry.doubtful() && l.vcenter.HasFile(file) {
			return fmt.Errorf("the disk %s was leaked: its VM is gone", file)
		}
	}
	return nil
}

func isRecorded(vm vcenter.VM, members []v1alpha1.VsphereAgent) bool {
	return slices.ContainsFunc(members, func(member v1alpha1.VsphereAgent) bool {
		return member.Status.Record.InstanceUUID == vm.InstanceUUID
	})
}

func byInstanceUUID(vms []vcenter.VM) map[string]vcenter.VM {
	indexed := map[string]vcenter.VM{}
	for _, vm := range vms {
		indexed[vm.InstanceUUID] = vm
	}
	return indexed
}
