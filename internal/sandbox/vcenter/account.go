package vcenter

import (
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

type moRef = types.ManagedObjectReference

// global stands for the global permissions, which lie above vCenter's root folder. Tags inherit from there alone.
var global = moRef{Type: "Global", Value: "global"}

// permission is the product's role on one object. As in vCenter, it replaces what the object would inherit.
type permission struct {
	privileges []string
	propagate  bool
}

// SetAccount gives the product exactly these rows of the privilege table. A new VCenter gives it all of them.
func (v *VCenter) SetAccount(rows []vsphere.Privilege) {
	permissions := map[moRef]permission{}
	for _, row := range rows {
		refs, propagate := v.objectsOf(row.On)
		for _, ref := range refs {
			privileges := append(permissions[ref].privileges, row.ID)
			permissions[ref] = permission{privileges: privileges, propagate: propagate}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.permissions = permissions
}

// Withhold gives the product the whole privilege table but for some privileges.
func (v *VCenter) Withhold(ids ...string) {
	v.SetAccount(slices.DeleteFunc(vsphere.Privileges(), func(row vsphere.Privilege) bool { return slices.Contains(ids, row.ID) }))
}

// AllowISOsOn makes further datastores count as ISO datastores, and gives the product the whole table again.
func (v *VCenter) AllowISOsOn(datastores ...string) {
	v.mu.Lock()
	v.isoStores = append(v.isoStores, datastores...)
	v.mu.Unlock()
	v.SetAccount(vsphere.Privileges())
}

// objectsOf returns the objects on which an administrator would grant a scope's privileges.
func (v *VCenter) objectsOf(scope vsphere.Scope) (refs []moRef, propagate bool) {
	v.mu.Lock()
	isoStores := slices.Clone(v.isoStores)
	v.mu.Unlock()
	switch scope {
	case vsphere.OnFolder, vsphere.OnNewFolder:
		return v.ofDatacenters(func(dc *simulator.Datacenter) moRef { return dc.VmFolder }), true
	case vsphere.OnNetwork:
		return v.ofDatacenters(func(dc *simulator.Datacenter) moRef { return dc.NetworkFolder }), true
	case vsphere.OnResourcePool:
		return v.all("ResourcePool"), true
	case vsphere.OnCluster:
		return v.all("ClusterComputeResource"), true
	case vsphere.OnDatastore:
		return slices.DeleteFunc(v.all("Datastore"), func(ds moRef) bool { return ds == v.datastore(ISODatastore) }), false
	case vsphere.OnISODatastore:
		for _, name := range isoStores {
			refs = append(refs, v.datastore(name))
		}
		return refs, false
	case vsphere.OnDatacenter:
		return v.all("Datacenter"), false
	case vsphere.OnRoot:
		return []moRef{v.Admin.ServiceContent.RootFolder}, false
	case vsphere.OnTags:
		return []moRef{global}, true
	}
	panic("the sandbox does not know the scope " + scope)
}

func (v *VCenter) all(kind string) []moRef {
	var refs []moRef
	for _, entity := range v.registry.All(kind) {
		refs = append(refs, entity.Reference())
	}
	return refs
}

func (v *VCenter) ofDatacenters(part func(*simulator.Datacenter) moRef) []moRef {
	var refs []moRef
	for _, ref := range v.all("Datacenter") {
		inspect(v, ref, func(dc *simulator.Datacenter) { refs = append(refs, part(dc)) })
	}
	return refs
}

// holds reports whether the product has a privilege on an object. The nearest permission decides.
func (v *VCenter) holds(ref moRef, id string) bool {
	for at := ref; ; at = v.parent(at) {
		v.mu.Lock()
		found, ok := v.permissions[at]
		v.mu.Unlock()
		if ok && (at == ref || found.propagate) {
			return slices.Contains(found.privileges, id)
		}
		if at == global {
			return false
		}
	}
}

// parent returns the object above ref, which for the root folder is global.
func (v *VCenter) parent(ref moRef) moRef {
	above := global
	inspect(v, ref, func(entity mo.Entity) {
		if entity.Entity().Parent != nil {
			above = *entity.Entity().Parent
		}
	})
	return above
}

// notePermissions follows the sandbox's administrator when it gives the product a role, as govc does.
func (v *VCenter) notePermissions(req *types.SetEntityPermissions) {
	var roles object.AuthorizationRoleList
	inspect(v, req.This, func(manager *simulator.AuthorizationManager) { roles = slices.Clone(manager.RoleList) })
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, given := range req.Permission {
		role := roles.ById(given.RoleId)
		if given.Principal == v.username && role != nil {
			v.permissions[req.Entity] = permission{privileges: role.Privilege, propagate: given.Propagate}
		}
	}
}

// SetLegacyFaults makes NoPermission name its privilege as vSphere 7 does, and not as vSphere 8.
func (v *VCenter) SetLegacyFaults(legacy bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.legacyFaults = legacy
}

// Denied returns the privileges for whose lack the product was refused something, oldest first.
func (v *VCenter) Denied() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.denied)
}
