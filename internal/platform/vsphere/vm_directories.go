package vsphere

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

// disksInDirectories returns the sorted files of all the disks that lie where a destroy of the VM may delete anything.
func (s *Session) disksInDirectories(ctx context.Context, t *Teardown) ([]string, error) {
	directories, err := s.directoriesAtRisk(ctx, t)
	if err != nil {
		return nil, err
	}
	var files []string
	for i, directory := range directories {
		found, err := s.listDisks(ctx, directory)
		// A directory for logs or snapshots may never have been made, but the VM's own must be there.
		if i > 0 && isFault[*types.FileNotFound](err) {
			continue
		}
		if err != nil {
			return nil, s.explain("listing "+directory.String(), err)
		}
		files = append(files, found...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// directoriesAtRisk returns the directories in which the VM keeps files, its own first, as device backings spell them.
// They are nearly always one and the same.
func (s *Session) directoriesAtRisk(ctx context.Context, t *Teardown) ([]File, error) {
	var ofDisks []string
	for _, file := range diskFiles(t.ours) {
		ofDisks = append(ofDisks, parentOf(file))
	}
	settings := t.vm.detail.Config.Files
	named := []string{t.vm.directory(), settings.SnapshotDirectory, settings.SuspendDirectory, settings.LogDirectory}

	var directories []File
	for _, text := range slices.Concat(named, ofDisks) {
		parsed := parsePath(text)
		// No destroy removes the root of a datastore.
		if parsed.Path == "." {
			continue
		}
		store, err := s.datastoreOfVM(ctx, t.vm, parsed.Datastore)
		if err != nil {
			return nil, err
		}
		directory := File{Datastore: store, Path: parsed.Path}
		if !slices.Contains(ofDisks, parsed.String()) {
			directory, err = s.asInBackings(ctx, directory)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(directories, directory) {
			directories = append(directories, directory)
		}
	}
	return directories, nil
}

// asInBackings replaces the name of a vSAN namespace with its UUID.
func (s *Session) asInBackings(ctx context.Context, directory File) (File, error) {
	translated, err := s.backingPath(ctx, directory)
	if err != nil {
		return File{}, err
	}
	directory.Path = parsePath(translated).Path
	return directory, nil
}

// datastoreOfVM finds a datastore by its name among the VM's, since a name is unique only in its datacenter.
func (s *Session) datastoreOfVM(ctx context.Context, vm *VM, name string) (Datastore, error) {
	for _, maxAge := range []time.Duration{oldInventory, freshInventory} {
		inv, err := s.Inventory(ctx, maxAge)
		if err != nil {
			return Datastore{}, err
		}
		for _, ref := range vm.detail.Datastore {
			store, found := inv.Datastore(ref.Value)
			if found && displayed(store.name) == displayed(name) {
				return store, nil
			}
		}
	}
	return Datastore{}, problem.Config(reasonNoPermission, "the account does not see the datastore %s; grant it Datastore.Browse there", name)
}

// parsePath cleans a datastore path. The Path of a datastore's root, or of a text that is no datastore path, is ".".
func parsePath(text string) object.DatastorePath {
	var parsed object.DatastorePath
	parsed.FromString(text)
	parsed.Path = path.Clean(strings.Trim(parsed.Path, "/"))
	return parsed
}

func parentOf(file string) string {
	parsed := parsePath(file)
	parsed.Path = path.Dir(parsed.Path)
	return parsed.String()
}
