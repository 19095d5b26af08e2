package vsphere

import (
	"context"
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
	// Detached are the files of the disks that are detached because they are not ours.
	Detached []string
	// KeepDirectory says that a disk which is not ours lies in the VM's directory, which a destroy may remove whole.
	KeepDirectory bool

	vm            *VM
	ours, foreign []*types.VirtualDisk
	// strangers are the files of the disks that a listing found beside the VM's own. unlisted says why there was none.
	strangers []string
	unlisted  error
}

// newTeardown sorts a VM's disks by the keys of those to erase.
func (vm *VM) newTeardown(erase []string, keepDirectory bool) *Teardown {
	t := &Teardown{vm: vm}
	for _, disk := range vm.disks() {
		if slices.Contains(erase, diskKey(disk)) {
			t.ours = append(t.ours, disk)
		} else {
			t.foreign = append(t.foreign, disk)
		}
	}
	t.KeepDirectory = keepDirectory || slices.ContainsFunc(t.foreign, vm.directoryHolds)
	// An orphaned VM is only removed from the inventory, so no disk is detached.
	if !vm.orphaned() {
		t.Detached = baseFiles(t.foreign)
	}
	return t
}

// planTeardown works out how to remove a VM. Its error says what a person must do first.
func (s *Session) planTeardown(ctx context.Context, vm *VM, erase []string, keepDirectory bool) (*Teardown, error) {
	if vm.disconnected() {
		return nil, vm.hostUnreachable()
	}
	t := vm.newTeardown(erase, keepDirectory)
	// Nothing of an orphaned VM is deleted, so neither its snapshots nor its directory matter.
	if vm.orphaned() {
		return t, nil
	}
	inSnapshots, err := s.snapshotDisks(ctx, vm)
	if err != nil {
		return nil, err
	}
	held := t.notToBeErased(inSnapshots)
	if len(held) > 0 {
		return nil, snapshotHolds(held)
	}
	if !vm.PoweredOn {
		if err := s.checkDirectories(ctx, t, inSnapshots); err != nil {
			return nil, err
		}
	}
	if len(inSnapshots) > 0 && t.KeepDirectory {
		return nil, problem.Config(reasonSnapshotHolds, "the VM's directory must stay, because %s, and a snapshot keeps the VM's disks "+
			"from being erased one by one; delete the snapshot", t.whyDirectoryStays())
	}
	return t, nil
}

// checkDirectories keeps the VM's directory unless a listing shows that a destroy would take no disk but its own.
// A snapshot can have deltas of those that the VM itself no longer reads.
func (s *Session) checkDirectories(ctx context.Context, t *Teardown, inSnapshots []*types.VirtualDisk) error {
	listed, err := s.disksInDirectories(ctx, t)
	if problem.Is(err, reasonNoPermission) {
		t.KeepDirectory = true
		t.unlisted = err
		return nil
	}
	if err != nil {
		return err
	}
	own := layerFiles(slices.Concat(t.ours, inSnapshots))
	t.strangers = filter(listed, func(file string) bool { return !slices.Contains(own, file) })
	t.KeepDirectory = t.KeepDirectory || len(t.strangers) > 0
	return nil
}

func (t *Teardown) whyDirectoryStays() string {
	switch {
	case t.unlisted != nil:
		return "it may hold somebody else's disk and cannot be listed: " + t.unlisted.Error()
	case len(t.strangers) > 0:
		return "what is not the VM's own lies among its files: " + problem.List(t.strangers)
	}
	return "a disk that is not the VM's own may lie in it"
}

// hostUnreachable is the problem of a VM that cannot be removed because its host is disconnected.
func (vm *VM) hostUnreachable() error {
	return problem.Config(platform.ReasonHostDisconnected, "vCenter cannot reach the VM's host; reconnect the host, or remove it from "+
		"the inventory, which leaves the VM's files in %s; %s", vm.directory(), checkForVolumes)
}

// erasedFirst returns the VM's own disks if its directory is to stay, since no destroy will then erase them.
func (t *Teardown) erasedFirst() []*types.VirtualDisk {
	if t.KeepDirectory {
		return t.ours
	}
	return nil
}

// removedFirst returns the disks that must be taken off the VM before it is removed.
func (t *Teardown) removedFirst() []*types.VirtualDisk {
	if t.vm.orphaned() {
		return nil
	}
	return slices.Concat(t.foreign, t.erasedFirst())
}

func (t *Teardown) ready() bool { return len(t.removedFirst()) == 0 }

// LeftBehind returns the VM's own files and directories that stay on their datastores, and why. The disks of others
// are never among the paths. For an orphaned VM, why names them as not to be deleted.
func (t *Teardown) LeftBehind() (paths []string, why string) {
	switch {
	case t.vm.orphaned():
		return t.ownPaths(), "an orphaned VM can only be removed from the inventory; " + t.cleanupAdvice()
	case t.KeepDirectory:
		return []string{t.vm.directory()}, t.whyDirectoryStays()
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
