package vsphere

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// checkForVolumes is the advice on a directory whose content is not known. A volume can lie in a VM's directory
// without being attached to that VM.
const checkForVolumes = "check the directory for volumes before you delete it"

// Teardown is how a VM is destroyed without harm to disks that are not its own.
type Teardown struct {
	// Detached are the files of the disks that Destroy detaches because they are not ours.
	Detached []string
	// KeepDirectory says that a disk which is not ours lies in the VM's directory, which a destroy may remove whole.
	KeepDirectory bool

	vm            *VM
	ours, foreign []*types.VirtualDisk
}

// PlanTeardown sorts a VM's disks by the UUIDs of its own. Its error says what a person must do first.
func (vm *VM) PlanTeardown(own []string) (*Teardown, error) {
	if vm.disconnected() {
		return nil, problem.Config(platform.ReasonHostDisconnected, "vCenter cannot reach the VM's host; reconnect the host, or remove it from "+
			"the inventory, which leaves the VM's files in %s; %s", vm.directory(), checkForVolumes)
	}
	t := &Teardown{vm: vm}
	for _, disk := range vm.disks() {
		if isOwn(disk, own) {
			t.ours = append(t.ours, disk)
		} else {
			t.foreign = append(t.foreign, disk)
		}
	}
	t.KeepDirectory = slices.ContainsFunc(t.foreign, vm.directoryHolds)
	// An orphaned VM is only removed from the inventory, so no disk is detached and a snapshot does no harm.
	if vm.orphaned() {
		return t, nil
	}
	t.Detached = diskFiles(t.foreign)
	if len(t.foreign) > 0 && vm.detail.Snapshot != nil {
		return nil, problem.Config("SnapshotHoldsVolume",
			"the VM has a snapshot, which would take %s with it; delete the snapshot", problem.List(t.Detached))
	}
	return t, nil
}

// LeftBehind returns the VM's own files and directories that stay on their datastores, and why. The disks of others
// are never among the paths. For an orphaned VM, why names them as not to be deleted.
func (t *Teardown) LeftBehind() (paths []string, why string) {
	switch {
	case t.vm.orphaned():
		return t.ownPaths(), "an orphaned VM can only be removed from the inventory; " + t.cleanupAdvice()
	case t.KeepDirectory:
		return []string{t.vm.directory()}, "the directory holds a disk that is not the VM's own"
	}
	return nil, ""
}

// ownPaths returns the VM's directory, and those of its own disks that lie elsewhere.
func (t *Teardown) ownPaths() []string {
	paths := []string{t.vm.directory()}
	for _, file := range diskFiles(t.ours) {
		if !t.vm.inDirectory(file) {
			paths = append(paths, file)
		}
	}
	return paths
}

// cleanupAdvice tells the person who deletes an orphaned VM's files what must survive.
func (t *Teardown) cleanupAdvice() string {
	advice := checkForVolumes
	if t.KeepDirectory {
		advice = "do not delete the directory, which holds somebody else's disk"
	}
	if len(t.foreign) > 0 {
		advice += "; do not delete what is not the VM's own: " + strings.Join(layerFiles(t.foreign), ", ")
	}
	return advice
}
