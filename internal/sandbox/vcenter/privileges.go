package vcenter

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// need is a privilege that a call takes on an object. What each call takes is written here from vSphere's
// API reference, and not from the product's table, so that a row that the table lacks shows as a refusal.
type need struct {
	on moRef
	id string
}

const (
	fileManagement = "Datastore.FileManagement"
	browse         = "Datastore.Browse"
	addNewDisk     = "VirtualMachine.Config.AddNewDisk"
)

// authorize returns the fault for the first privilege that the product lacks, or nil.
func (v *VCenter) authorize(needs ...need) types.BaseMethodFault {
	for _, n := range needs {
		// An object that does not exist has a fault of its own.
		if n.on != global && v.registry.Get(n.on) == nil {
			continue
		}
		if !v.holds(n.on, n.id) {
			return v.deny(n)
		}
	}
	return nil
}

func (v *VCenter) deny(n need) types.BaseMethodFault {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.denied = append(v.denied, n.id)
	if v.legacyFaults {
		return &types.NoPermission{Object: &n.on, PrivilegeId: n.id}
	}
	return &types.NoPermission{MissingPrivileges: []types.NoPermissionEntityPrivileges{{Entity: n.on, PrivilegeIds: []string{n.id}}}}
}

func (v *VCenter) needsOf(method *simulator.Method) []need {
	this := method.This
	switch req := method.Body.(type) {
	case *types.CreateVM_Task:
		return v.needsToCreate(req)
	case *types.ReconfigVM_Task:
		return needsToReconfigure(req)
	case *types.PowerOnVM_Task:
		return []need{{this, "VirtualMachine.Interact.PowerOn"}}
	case *types.PowerOffVM_Task:
		return []need{{this, "VirtualMachine.Interact.PowerOff"}}
	case *types.AnswerVM:
		return []need{{this, "VirtualMachine.Interact.AnswerQuestion"}}
	case *types.UnregisterVM:
		return []need{{this, "VirtualMachine.Inventory.Unregister"}}
	case *types.Destroy_Task:
		if this.Type == "Folder" {
			return []need{{this, "Folder.Delete"}}
		}
		return []need{{this, "VirtualMachine.Inventory.Delete"}}
	case *types.CreateFolder:
		return []need{{this, "Folder.Create"}}
	case *types.ReconfigureComputeResource_Task:
		return []need{{this, "Host.Inventory.EditCluster"}}
	case *types.MakeDirectory:
		return []need{{v.datastoreOf(req.Name), fileManagement}}
	case *types.DeleteDatastoreFile_Task:
		return []need{{v.datastoreOf(req.Name), fileManagement}}
	case *types.MoveDatastoreFile_Task:
		return []need{{v.datastoreOf(req.SourceName), fileManagement}, {v.datastoreOf(req.DestinationName), fileManagement}}
	case *types.CopyDatastoreFile_Task:
		return []need{{v.datastoreOf(req.SourceName), browse}, {v.datastoreOf(req.DestinationName), fileManagement}}
	case *types.SearchDatastore_Task:
		return []need{{v.datastoreOf(req.DatastorePath), browse}}
	case *types.SearchDatastoreSubFolders_Task:
		return []need{{v.datastoreOf(req.DatastorePath), browse}}
	case *types.CreateDirectory:
		return []need{{req.Datastore, "Datastore.Config"}}
	case *types.DeleteDirectory:
		return []need{{v.datastore(VSANDatastore), "Datastore.Config"}}
	}
	// A change that nobody has looked up is refused, so that the product cannot begin to make it unnoticed.
	if strings.HasSuffix(method.Name, "_Task") || slices.Contains(writesWithoutTask, method.Name) {
		return []need{{this, "Sandbox.Unlisted." + method.Name}}
	}
	return nil
}

func (v *VCenter) needsToCreate(req *types.CreateVM_Task) []need {
	folder := req.This
	needs := []need{{folder, "VirtualMachine.Inventory.Create"}, {req.Pool, "Resource.AssignVMToPool"}}
	if req.Config.Files != nil {
		needs = append(needs, need{v.datastoreOf(req.Config.Files.VmPathName), "Datastore.AllocateSpace"})
	}
	if len(req.Config.ExtraConfig) > 0 {
		needs = append(needs, need{folder, "VirtualMachine.Config.AdvancedConfig"})
	}
	for _, change := range req.Config.DeviceChange {
		switch device := change.GetVirtualDeviceConfigSpec().Device.(type) {
		case *types.VirtualDisk:
			needs = append(needs, need{folder, addNewDisk}, need{req.Pool, addNewDisk})
		case *types.VirtualTPM:
			needs = append(needs, need{folder, "Cryptographer.EncryptNew"}, need{v.clusterOf(req.Pool), "Cryptographer.RegisterHost"})
		case types.BaseVirtualEthernetCard:
			needs = append(needs, need{v.networkOf(device), "Network.Assign"})
		default:
			needs = append(needs, need{folder, "VirtualMachine.Config.AddRemoveDevice"})
		}
	}
	return needs
}

func needsToReconfigure(req *types.ReconfigVM_Task) []need {
	var ids []string
	if req.Spec.Annotation != "" {
		ids = append(ids, "Config.Annotation")
	}
	if req.Spec.BootOptions != nil {
		ids = append(ids, "Config.Settings")
	}
	if len(req.Spec.ExtraConfig) > 0 {
		ids = append(ids, "Config.AdvancedConfig")
	}
	for _, change := range req.Spec.DeviceChange {
		ids = append(ids, neededForDevice(change.GetVirtualDeviceConfigSpec())...)
	}
	var needs []need
	for _, id := range ids {
		needs = append(needs, need{req.This, "VirtualMachine." + id})
	}
	return needs
}

func neededForDevice(change *types.VirtualDeviceConfigSpec) []string {
	_, disk := change.Device.(*types.VirtualDisk)
	_, cdrom := change.Device.(*types.VirtualCdrom)
	edit := change.Operation == types.VirtualDeviceConfigSpecOperationEdit
	switch {
	case edit && cdrom:
		return []string{"Config.EditDevice", "Interact.SetCDMedia", "Interact.DeviceConnection"}
	case edit:
		return []string{"Config.EditDevice"}
	case disk && change.Operation == types.VirtualDeviceConfigSpecOperationRemove:
		return []string{"Config.RemoveDisk"}
	case disk:
		return []string{"Config.AddNewDisk"}
	}
	return []string{"Config.AddRemoveDevice"}
}

// needsToTransfer is what any request to /folder takes.
func (v *VCenter) needsToTransfer(datastore moRef) []need {
	datacenter := datastore
	for datacenter != global && datacenter.Type != "Datacenter" {
		datacenter = v.parent(datacenter)
	}
	return []need{{datastore, browse}, {datastore, fileManagement}, {datacenter, browse}, {datacenter, fileManagement}}
}

// datastore returns the datastore with a name, or a reference to nothing.
func (v *VCenter) datastore(name string) moRef {
	found := v.named("Datastore", name)
	if found != nil {
		return found.Reference()
	}
	return moRef{}
}

func (v *VCenter) datastoreOf(file string) moRef {
	var parsed object.DatastorePath
	parsed.FromString(file)
	return v.datastore(parsed.Datastore)
}

func (v *VCenter) networkOf(card types.BaseVirtualEthernetCard) moRef {
	switch backing := card.GetVirtualEthernetCard().Backing.(type) {
	case *types.VirtualEthernetCardDistributedVirtualPortBackingInfo:
		return moRef{Type: "DistributedVirtualPortgroup", Value: backing.Port.PortgroupKey}
	case *types.VirtualEthernetCardNetworkBackingInfo:
		if backing.Network != nil {
			return *backing.Network
		}
		found := v.named("Network", backing.DeviceName)
		if found != nil {
			return found.Reference()
		}
	}
	return moRef{}
}

func (c *call) HasPrivilegeOnEntities(req *types.HasPrivilegeOnEntities) soap.HasFault {
	answer := &types.HasPrivilegeOnEntitiesResponse{}
	for _, entity := range req.Entity {
		held := types.EntityPrivilege{Entity: entity}
		for _, id := range req.PrivId {
			granted := !c.byProduct || c.vcenter.holds(entity, id)
			held.PrivAvailability = append(held.PrivAvailability, types.PrivilegeAvailability{PrivId: id, IsGranted: granted})
		}
		answer.Returnval = append(answer.Returnval, held)
	}
	return &methods.HasPrivilegeOnEntitiesBody{Res: answer}
}
