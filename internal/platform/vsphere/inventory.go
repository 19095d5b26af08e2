package vsphere

import (
	"context"
	"slices"
	"time"

	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
)

// Inventory is a vCenter's tree and the state of its VMs, read in one call and shared by its pools.
type Inventory struct {
	// TakenAt is a time before the read began.
	TakenAt time.Time
	// VMs are summaries: they have no devices.
	VMs []*VM

	nodes map[moRef]*node
	// listing has the same VMs in the words of the package platform.
	listing platform.Listing
}

// node is an inventory object. Which fields are set depends on its type.
type node struct {
	ref      moRef
	name     string // as stored, with %2f for a slash
	parent   *node
	children []*node

	vmFolder, rootPool, owner, dvSwitch, browser moRef
	datastores, networks                         []moRef
	storageDRS, namespaced                       bool
	host                                         hostState
	datastore                                    types.DatastoreSummary
	opaque                                       *types.OpaqueNetworkSummary
	portgroupKey, switchUUID                     string
}

// Inventory returns the inventory, read anew if the last one is older than maxAge.
func (s *Session) Inventory(ctx context.Context, maxAge time.Duration) (*Inventory, error) {
	return s.inventory.get(struct{}{}, maxAge, func() (*Inventory, error) {
		takenAt := time.Now()
		objects, err := s.walk(ctx, inventoryProperties)
		if err != nil {
			return nil, s.explain("reading the inventory", err)
		}
		inv := newInventory(takenAt, objects)
		s.latest.Store(inv)
		return inv, nil
	})
}

// doubtAge is how old an inventory must be for a fault to cast doubt on it, so that a burst of faults costs one read.
const doubtAge = 2 * time.Second

// doubt has the inventory read anew, unless that has just happened.
func (s *Session) doubt() {
	if inv := s.latest.Load(); inv != nil && time.Since(inv.TakenAt) > doubtAge && s.doubted.Swap(inv) != inv {
		s.inventory.forget()
	}
}

var inventoryProperties = []types.PropertySpec{
	{Type: "Folder", PathSet: []string{"name", "parent"}},
	{Type: "StoragePod", PathSet: []string{"name", "parent", "podStorageDrsEntry"}},
	{Type: "Datacenter", PathSet: []string{"name", "parent", "vmFolder"}},
	{Type: "ComputeResource", PathSet: []string{"name", "parent", "resourcePool", "environmentBrowser"}},
	{Type: "HostSystem", PathSet: []string{
		"name", "parent", "datastore", "network", "runtime.connectionState", "runtime.inMaintenanceMode",
		"summary.hardware.numCpuThreads", "summary.hardware.memorySize", "summary.quickStats.overallMemoryUsage",
	}},
	{Type: "ResourcePool", PathSet: []string{"name", "parent", "owner"}},
	{Type: "Datastore", PathSet: []string{"name", "parent", "summary", "capability.topLevelDirectoryCreateSupported"}},
	{Type: "Network", PathSet: []string{"name", "parent"}},
	{Type: "OpaqueNetwork", PathSet: []string{"name", "parent", "summary"}},
	{Type: "DistributedVirtualPortgroup", PathSet: []string{"name", "parent", "key", "config.distributedVirtualSwitch"}},
	{Type: "DistributedVirtualSwitch", PathSet: []string{"name", "parent", "uuid"}},
	{Type: "VirtualMachine", PathSet: []string{
		"name", "parent", "resourcePool", "config.uuid", "config.annotation",
		"runtime.powerState", "runtime.connectionState", "runtime.question", "runtime.host",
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
	inv.listing = platform.Listing{TakenAt: takenAt, VMs: map[string]*platform.Summary{}}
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
			inv.listing.VMs[vm.ID] = new(vm.summary())
		}
	}
	return inv
}

func (n *node) set(p types.DynamicProperty, inv *Inventory) {
	text, _ := p.Val.(string)
	ref, _ := p.Val.(moRef)
	refs, _ := p.Val.(types.ArrayOfManagedObjectReference)
	switch p.Name {
	case "name":
		n.name = text
	case "key":
		n.portgroupKey = text
	case "uuid":
		n.switchUUID = text
	case "parent":
		n.setParent(inv.nodes[ref])
	case "vmFolder":
		n.vmFolder = ref
	case "resourcePool":
		n.rootPool = ref
	case "owner":
		n.owner = ref
	case "environmentBrowser":
		n.browser = ref
	case "config.distributedVirtualSwitch":
		n.dvSwitch = ref
	case "datastore":
		n.datastores = refs.ManagedObjectReference
	case "network":
		n.networks = refs.ManagedObjectReference
	case "capability.topLevelDirectoryCreateSupported":
		n.namespaced = p.Val == false
	}
	switch value := p.Val.(type) {
	case types.DatastoreSummary:
		n.datastore = value
	case types.OpaqueNetworkSummary:
		n.opaque = &value
	case types.PodStorageDrsEntry:
		n.storageDRS = value.StorageDrsConfig.PodConfig.Enabled
	}
	if n.ref.Type == "HostSystem" {
		n.host.set(p)
	}
}

func (n *node) setParent(parent *node) {
	if parent != nil && n.parent == nil {
		n.parent = parent
		parent.children = append(parent.children, n)
	}
}

// datacenter returns the datacenter that holds n.
func (n *node) datacenter() *node {
	for n != nil && n.ref.Type != "Datacenter" {
		n = n.parent
	}
	return n
}
