package vsphere

import "github.com/poolforge/poolforge/api/v1alpha1"

// Scope is the kind of object on which a privilege is needed.
type Scope string

// Scopes. VMs inherit from their folder.
const (
	OnFolder       Scope = "VM folder"
	OnNewFolder    Scope = "Parent of a missing VM folder"
	OnResourcePool Scope = "Resource pool"
	OnCluster      Scope = "Cluster"
	OnDatastore    Scope = "Datastores for disks"
	OnISODatastore Scope = "ISO datastore"
	OnNetwork      Scope = "Networks"
	OnRoot         Scope = "vCenter root"
)

// Feature is a field of the pool that calls for more privileges when it is set.
type Feature string

// Features.
const (
	Always           Feature = ""
	ForTags          Feature = "vsphere.vmTags"
	ForStoragePolicy Feature = "vsphere.storagePolicy"
	ForAntiAffinity  Feature = "vsphere.antiAffinity"
	ForEject         Feature = "iso.ejectAfterInstall"
)

// Privilege is one thing that the account must be allowed.
type Privilege struct {
	ID      string
	On      Scope
	Feature Feature
	Purpose string
}

// Privileges is what `poolforge check` asks vCenter about, and what docs/privileges.md lists.
func Privileges() []Privilege {
	return []Privilege{
		{"VirtualMachine.Inventory.Create", OnFolder, Always, "Create VMs"},
		{"VirtualMachine.Inventory.Delete", OnFolder, Always, "Destroy VMs"},
		{"VirtualMachine.Inventory.Unregister", OnFolder, Always, "Remove a VM whose directory holds someone else's disk"},
		{"VirtualMachine.Config.AddNewDisk", OnFolder, Always, "Give a VM its disks"},
		{"VirtualMachine.Config.RemoveDisk", OnFolder, Always, "Detach volumes before a destroy"},
		{"VirtualMachine.Config.AddRemoveDevice", OnFolder, Always, "Give a VM its adapters and CD-ROM"},
		{"VirtualMachine.Config.AdvancedConfig", OnFolder, Always, "Write advanced settings"},
		{"VirtualMachine.Config.Settings", OnFolder, Always, "Set firmware and boot order"},
		{"VirtualMachine.Config.Annotation", OnFolder, Always, "Write the ownership marker"},
		{"VirtualMachine.Interact.PowerOn", OnFolder, Always, "Start VMs"},
		{"VirtualMachine.Interact.PowerOff", OnFolder, Always, "Stop VMs before a destroy"},
		{"Folder.Create", OnNewFolder, Always, "Create the VM folder"},
		{"Resource.AssignVMToPool", OnResourcePool, Always, "Place VMs"},
		{"VirtualMachine.Config.AddNewDisk", OnResourcePool, Always, "Create a VM with disks"},
		{"Datastore.AllocateSpace", OnDatastore, Always, "Create disks"},
		{"Datastore.Browse", OnISODatastore, Always, "Find and attach ISOs"},
		{"Datastore.FileManagement", OnISODatastore, Always, "Upload, rename and prune ISOs"},
		{"Network.Assign", OnNetwork, Always, "Connect adapters"},
		{"VirtualMachine.Config.EditDevice", OnFolder, ForEject, "Change the CD-ROM"},
		{"VirtualMachine.Interact.SetCDMedia", OnFolder, ForEject, "Take the ISO out"},
		{"VirtualMachine.Interact.DeviceConnection", OnFolder, ForEject, "Disconnect the CD-ROM"},
		{"VirtualMachine.Interact.AnswerQuestion", OnFolder, ForEject, "Override the guest's lock on the tray"},
		{"InventoryService.Tagging.AttachTag", OnRoot, ForTags, "Use tags"},
		{"InventoryService.Tagging.ObjectAttachable", OnFolder, ForTags, "Tag VMs"},
		{"StorageProfile.View", OnRoot, ForStoragePolicy, "Find the policy and its datastores"},
		{"Host.Inventory.EditCluster", OnCluster, ForAntiAffinity, "Keep the DRS rule"},
	}
}

func (f Feature) usedBy(spec *v1alpha1.VsphereAgentPoolSpec, p *Placement) bool {
	return map[Feature]bool{
		Always: true, ForTags: len(spec.VSphere.VMTags) > 0, ForStoragePolicy: p.policy != nil,
		ForAntiAffinity: spec.VSphere.AntiAffinity, ForEject: spec.ISO.EjectAfterInstall,
	}[f]
}
