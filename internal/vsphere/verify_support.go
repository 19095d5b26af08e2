package vsphere

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
)

// About names vCenter's release and API version. The session must have connected.
func (s *Session) About() string {
	about := s.vim.ServiceContent.About
	return fmt.Sprintf("%s, API %s", about.FullName, about.ApiVersion)
}

// Platform is what a VM runs on.
type Platform struct {
	HardwareVersion string
	// Hypervisor is the release of the VM's host. It is empty if the account cannot see the host.
	Hypervisor string
}

// PlatformOf reads what a VM runs on.
func (s *Session) PlatformOf(ctx context.Context, id string) (Platform, error) {
	var platform Platform
	vm, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), "config.version", "runtime.host")
	if err != nil {
		return platform, s.explain("reading the VM", err)
	}
	if vm.Config != nil {
		platform.HardwareVersion = vm.Config.Version
	}
	if vm.Runtime.Host == nil {
		return platform, nil
	}
	host, err := readOne[mo.HostSystem](ctx, s, *vm.Runtime.Host, "summary.config.product")
	if err == nil && host.Summary.Config.Product != nil {
		platform.Hypervisor = host.Summary.Config.Product.FullName
	}
	return platform, s.explain("reading the VM's host", err)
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

// RemoveDirectory deletes an empty top-level directory of a datastore. One that is gone already is no error.
func (s *Session) RemoveDirectory(ctx context.Context, directory File) error {
	return s.Remove(ctx, directory)
}

// NewFolders is a chain of VM folders below an existing one.
type NewFolders struct {
	ParentID string   `json:"parentID"`
	Names    []string `json:"names"`
}

// MissingFolders returns the folders that EnsureFolder would create.
func (p *Placement) MissingFolders() NewFolders {
	return NewFolders{ParentID: p.folder.existing.ref.Value, Names: p.folder.missing}
}

// Folder is a VM folder found in the inventory.
type Folder struct{ ID, Path string }

// Folders returns as much of a chain as exists, outermost first.
func (inv *Inventory) Folders(chain NewFolders) []Folder {
	at := inv.nodes[moRef{Type: "Folder", Value: chain.ParentID}]
	if at == nil {
		return nil
	}
	var folders []Folder
	for _, name := range chain.Names {
		i := slices.IndexFunc(at.children, func(child *node) bool { return child.ref.Type == "Folder" && displayed(child.name) == name })
		if i < 0 {
			break
		}
		at = at.children[i]
		folders = append(folders, Folder{ID: at.ref.Value, Path: displayed(at.path())})
	}
	return folders
}

// RemoveEmptyFolder deletes a folder unless something is in it, and reports whether it is gone.
// vCenter would destroy a folder's VMs with it, so the creates under way there are awaited first.
func (s *Session) RemoveEmptyFolder(ctx context.Context, id string) (gone bool, err error) {
	if err := s.AwaitFolder(ctx, id); err != nil {
		return false, err
	}
	ref := moRef{Type: "Folder", Value: id}
	folder, err := readOne[mo.Folder](ctx, s, ref, "childEntity")
	if err == nil && len(folder.ChildEntity) > 0 {
		return false, nil
	}
	if err == nil {
		err = s.run(ctx, func() (*object.Task, error) { return object.NewFolder(s.vim, ref).Destroy(ctx) })
	}
	if err == nil || (isGone(err) && Answered(err)) {
		return true, nil
	}
	return false, s.explain("removing the folder", err)
}
