package vcenter

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const roomForThousands = 1 << 50

// EnableVSAN gives the hosts of a cluster VSANDatastore, on which the product may keep both disks and ISOs.
func (v *VCenter) EnableVSAN(ctx context.Context, cluster string) error {
	err := v.reconfigureCluster(ctx, cluster, &types.ClusterConfigSpecEx{VsanConfig: &types.VsanClusterConfigInfo{Enabled: new(true)}})
	if err != nil {
		return err
	}
	exists := inspect(v, v.datastore(VSANDatastore), func(ds *simulator.Datastore) {
		ds.Summary.Capacity = roomForThousands
		ds.Summary.FreeSpace = roomForThousands
		// A real URL ends in a slash, and the simulator's translation of names relies on that.
		ds.Summary.Url += "/"
	})
	if !exists {
		return errors.New("the simulator made no vSAN datastore")
	}
	v.AllowISOsOn(VSANDatastore)
	return nil
}

// storedPath returns a datastore path as device backings show it: on vSAN, with a UUID for the top directory.
func (v *VCenter) storedPath(file string) string {
	var parsed object.DatastorePath
	parsed.FromString(cleanPath(file))
	if parsed.Datastore != VSANDatastore || parsed.Path == "" {
		return parsed.String()
	}
	root := v.localPath("["+VSANDatastore+"]") + "/"
	request := &types.ConvertNamespacePathToUuidPath{Datacenter: new(v.datacenter.Reference()), NamespaceUrl: root + parsed.Path}
	answer := new(simulator.DatastoreNamespaceManager).ConvertNamespacePathToUuidPath(&simulator.Context{Map: v.registry}, request)
	converted := answer.(*methods.ConvertNamespacePathToUuidPathBody).Res
	if converted != nil {
		parsed.Path = strings.TrimPrefix(converted.Returnval, root)
	}
	return parsed.String()
}

// namespaceOf returns the top directory of a path on vSAN, and whether the path is that directory itself.
func namespaceOf(file string) (namespace string, itself bool) {
	var parsed object.DatastorePath
	parsed.FromString(cleanPath(file))
	if parsed.Datastore != VSANDatastore {
		return "", false
	}
	top, _, deeper := strings.Cut(parsed.Path, "/")
	return "[" + VSANDatastore + "] " + top, !deeper
}

// mayUploadTo reports whether a file's directory exists, and is not the root of vSAN.
func (v *VCenter) mayUploadTo(file string) bool {
	_, inRoot := namespaceOf(file)
	_, err := os.Stat(filepath.Dir(v.localPath(file)))
	return err == nil && !inRoot
}

// refuseFileCall returns vCenter's fault for a file call that the simulator would let pass.
func (v *VCenter) refuseFileCall(method *simulator.Method) types.BaseMethodFault {
	switch req := method.Body.(type) {
	case *types.MakeDirectory:
		namespace, _ := namespaceOf(req.Name)
		if namespace != "" && !v.HasFile(namespace) {
			return &types.CannotCreateFile{FileFault: types.FileFault{File: req.Name}}
		}
	case *types.DeleteDatastoreFile_Task:
		_, isNamespace := namespaceOf(req.Name)
		if isNamespace {
			return &types.CannotDeleteFile{FileFault: types.FileFault{File: req.Name}}
		}
	case *types.ConvertNamespacePathToUuidPath:
		if !v.HasFile("[" + VSANDatastore + "] " + path.Base(req.NamespaceUrl)) {
			return &types.InvalidDatastorePath{DatastorePath: req.NamespaceUrl}
		}
	}
	return nil
}

// RecommendDatastores names the emptiest member alone, and holds no space, so a whole burst gets the same advice.
func (c *call) RecommendDatastores(req *types.RecommendDatastores) soap.HasFault {
	v := c.vcenter
	body := v.registry.Get(req.This).(*simulator.StorageResourceManager).RecommendDatastores(c.context(), req)
	answer := body.(*methods.RecommendDatastoresBody).Res
	if answer == nil || len(answer.Returnval.Recommendations) == 0 {
		return body
	}
	free := func(r types.ClusterRecommendation) (bytes int64) {
		member := r.Action[0].(*types.StoragePlacementAction).Destination
		inspect(v, member, func(ds *simulator.Datastore) { bytes = ds.Summary.FreeSpace })
		// In coarse steps, because thin disks take next to nothing and the simulator books their whole size.
		const step = roomForThousands / 16
		return (bytes + step - 1) / step
	}
	best := slices.MaxFunc(answer.Returnval.Recommendations, func(a, b types.ClusterRecommendation) int { return cmp.Compare(free(a), free(b)) })
	answer.Returnval.Recommendations = []types.ClusterRecommendation{best}
	return body
}

// storeISOPaths writes the ISOs of a spec as vCenter will show them.
func (v *VCenter) storeISOPaths(spec *types.VirtualMachineConfigSpec) {
	for _, change := range spec.DeviceChange {
		iso, ok := change.GetVirtualDeviceConfigSpec().Device.GetVirtualDevice().Backing.(*types.VirtualCdromIsoBackingInfo)
		if ok && iso.FileName != "" {
			iso.FileName = v.storedPath(iso.FileName)
		}
	}
}

// listOnISODatastore makes a VM one of the VMs of its ISO's datastore. The simulator counts only disks.
func (v *VCenter) listOnISODatastore(ref moRef) {
	vm, _ := v.describe(ref)
	store := v.datastoreOf(vm.ISO)
	if vm.ISO != "" && store != (moRef{}) {
		v.listOnDatastore(vm, store)
	}
}

func (v *VCenter) listOnDatastore(vm VM, store moRef) {
	if slices.Contains(vm.datastores, store) {
		return
	}
	inspect(v, vm.Ref, func(source *simulator.VirtualMachine) {
		source.Datastore = append(slices.Clone(source.Datastore), store)
	})
	inspect(v, store, func(ds *simulator.Datastore) { ds.Vm = append(slices.Clone(ds.Vm), vm.Ref) })
}
