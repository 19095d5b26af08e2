package vsphere

import (
	"context"
	"slices"
	"time"

	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/types"
)

// Inventory is a vCenter's tree and the state of its VMs, read in one call and shared by its pools.
type Inventory struct {
	// TakenAt is a time before the read began.
	TakenAt time.Time
	// VMs are summaries: they have no devices.
	VMs []*VM

	nodes map[moRef]*node
}

// node is an inventory object. Which fields are set depends on its type.
type node struct {
	ref      moRef
	name     string // as stored, with %2f for a slash
	parent   *node
	children []*node

	vmFolder, rootPool, owner, dvSwitch moRef
	datastores, networks                []moRef
	storageDRS                          bool
	datastore                           types.DatastoreSummary
	opaque                              *types.OpaqueNetworkSummary
	portgroupKey, switchUUID            string
}

// Inventory returns the inventory, read anew if the last one is older than maxAge.
func (s *Session) Inventory(ctx context.Context, maxAge time.Duration) (*Inventory, error) {
	return s.inventory.get(struct{}{}, maxAge, func() (*Inventory, error) {
		takenAt := time.Now()
		objects, err := s.walk(ctx, inventoryProperties)
		if err != nil {
			return nil, s.explain("reading the inventory", err)
		}
		return newInventory(takenAt, objects), nil
	})
}

// Forget drops what the session remembers of the inventory, after a fault has cast doubt on it.
func (s *Session) Forget() {
	s.inventory.forget()
	s.folders.forget()
	s.tags.forget()
	s.policies.forget()
	s.templates.forget()
}

var inventoryProperties = []types.PropertySpec{
	{Type: "Folder", PathSet: []string{"name", "parent"}},
	{Type: "StoragePod", PathSet: []string{"name", "parent", "podStorageDrsEntry"}},
	{Type: "Datacenter", PathSet: []string{"name", "parent", "vmFolder"}},
	{Type: "ComputeResource", PathSet: []string{"name", "parent", "resourcePool"}},
	{Type: "HostSystem", PathSet: []string{"name", "parent", "datastore", "network"}},
	{Type: "ResourcePool", PathSet: []string{"name", "parent", "owner"}},
	{Type: "Datastore", PathSet: []string{"name", "parent", "summary"}},
	{Type: "Network", PathSet: []string{"name", "parent"}},
	{Type: "OpaqueNetwork", PathSet: []string{"name", "parent", "summary"}},
	{Type: "DistributedVirtualPortgroup", PathSet: []string{"name", "parent", "key", "config.distributedVirtualSwitch"}},
	{Type: "DistributedVirtualSwitch", PathSet: []string{"name", "parent", "uuid"}},
	{Type: "VirtualMachine", PathSet: []string{
		"name", "parent", "resourcePool", "config.uuid", "config.annotation", "runtime.powerState",
	}},
}

// walk reads properties of the root folder and everything below it.
func (s *Session) walk(ctx context.Context, properties []types.PropertySpec) (objects []types.ObjectContent, err error) {
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	root := s.vim.ServiceContent.RootFolder
	// The view ends with the login, and an object that is destroyed during the read fails all of it.
	for range 5 {
		var all moRef
		if all, err = s.view.get(struct{}{}, forever, func() (moRef, error) {
			created, err := view.NewManager(s.vim).CreateContainerView(ctx, root, nil, true)
			if err != nil {
				return moRef{}, err
			}
			return created.Reference(), nil
		}); err != nil {
			return nil, err
		}
		objects, err = s.retrieve(ctx, types.PropertyFilterSpec{PropSet: properties, ObjectSet: []types.ObjectSpec{
			{Obj: root},
			{Obj: all, Skip: new(true), SelectSet: []types.BaseSelectionSpec{&types.TraversalSpec{Type: all.Type, Path: "view"}}},
		}})
		gone, ok := faultOf(err).(*types.ManagedObjectNotFound)
		if !ok {
			break
		}
		if gone.Obj.Type == all.Type {
			s.view.forget()
		}
	}
	return objects, err
}

const forever = 100_000 * time.Hour

func newInventory(takenAt time.Time, objects []types.ObjectContent) *Inventory {
	inv := &Inventory{TakenAt: takenAt, nodes: make(map[moRef]*node, len(objects))}
	objects = slices.DeleteFunc(objects, func(object types.ObjectContent) bool {
		_, seen := inv.nodes[object.Obj]
		if !seen {
			inv.nodes[object.Obj] = &node{ref: object.Obj}
		}
		return seen
	})
	for _, object := range objects {
		n := inv.nodes[object.Obj]
		vm := &VM{ID: n.ref.Value}
		for _, p := range object.PropSet {
			n.set(p, inv)
			vm.set(p)
		}
		if n.ref.Type == "VirtualMachine" {
			inv.VMs = append(inv.VMs, vm)
		}
	}
	return inv
}

func (n *node) set(p types.DynamicProperty, inv *Inventory) {
	switch value := p.Val.(type) {
	case string:
		switch p.Name {
		case "name":
			n.name = value
		case "key":
			n.portgroupKey = value
		case "uuid":
			n.switchUUID = value
		}
	case moRef:
		switch p.Name {
		case "parent":
			if n.parent = inv.nodes[value]; n.parent != nil && !slices.Contains(n.parent.children, n) {
				n.parent.children = append(n.parent.children, n)
			}
		case "vmFolder":
			n.vmFolder = value
		case "resourcePool":
			n.rootPool = value
		case "owner":
			n.owner = value
		case "config.distributedVirtualSwitch":
			n.dvSwitch = value
		}
	case types.ArrayOfManagedObjectReference:
		if p.Name == "datastore" {
			n.datastores = value.ManagedObjectReference
		} else {
			n.networks = value.ManagedObjectReference
		}
	case types.DatastoreSummary:
		n.datastore = value
	case types.OpaqueNetworkSummary:
		n.opaque = &value
	case types.PodStorageDrsEntry:
		n.storageDRS = value.StorageDrsConfig.PodConfig.Enabled
	}
}

// datacenter returns the datacenter that holds n.
func (n *node) datacenter() *node {
	for n != nil && n.ref.Type != "Datacenter" {
		n = n.parent
	}
	return n
}

// reaches reports whether a host of the compute resource n sees a datastore or network.
// An account that may not see the hosts cannot tell, and vCenter decides later.
func (n *node) reaches(target *node) bool {
	hosts := 0
	for _, host := range n.children {
		if host.ref.Type != "HostSystem" {
			continue
		}
		hosts++
		if slices.Contains(host.datastores, target.ref) || slices.Contains(host.networks, target.ref) {
			return true
		}
	}
	return hosts == 0
}

func (inv *Inventory) anyHostHas(network *node) bool {
	for _, n := range inv.nodes {
		if slices.Contains(n.networks, network.ref) {
			return true
		}
	}
	return false
}
