package vsphere

import (
	"fmt"

	"github.com/vmware/govmomi/vim25/types"
)

// node is an inventory object.
type node struct {
	ref moRef
	// name is as vCenter stores it, with %2f for a slash.
	name     string
	parent   *node
	children []*node

	*details
}

// details are the rest of a node. Which fields are set depends on its type.
type details struct {
	// A datacenter has this.
	vmFolder moRef

	// A cluster or a standalone host's compute resource has these.
	rootPool moRef
	browser  moRef

	// A resource pool has this, which is its compute resource.
	owner moRef

	// A host has these.
	host                 hostState
	datastores, networks []moRef

	// A datastore has these. It is namespaced if it is vSAN or vVol.
	datastore   types.DatastoreSummary
	namespaced  bool
	fileBrowser moRef

	// A datastore cluster has this.
	storageDRS bool

	// A distributed port group has these.
	dvSwitch     moRef
	portgroupKey string

	// A distributed switch has this.
	switchUUID string

	// An opaque network, such as one of NSX, has this.
	opaque *types.OpaqueNetworkSummary
}

// noDetails is shared by VMs and folders, which are most of an inventory and have none. Nothing writes to it.
var noDetails = &details{}

func newNode(ref moRef) *node {
	if ref.Type == vmType || ref.Type == folderType {
		return &node{ref: ref, details: noDetails}
	}
	return &node{ref: ref, details: &details{}}
}

// set stores one of the inventoryProperties.
func (n *node) set(p types.DynamicProperty, inv *Inventory) {
	switch {
	case p.Name == "name":
		n.name, _ = p.Val.(string)
	case p.Name == "parent":
		parent, _ := p.Val.(moRef)
		n.setParent(inv.nodes[parent])
	case n.details != noDetails:
		n.setDetail(p)
	}
}

func (n *node) setDetail(p types.DynamicProperty) {
	text, _ := p.Val.(string)
	ref, _ := p.Val.(moRef)
	refs, _ := p.Val.(types.ArrayOfManagedObjectReference)
	switch p.Name {
	case "key":
		n.portgroupKey = text
	case "uuid":
		n.switchUUID = text
	case "vmFolder":
		n.vmFolder = ref
	case "resourcePool":
		n.rootPool = ref
	case "owner":
		n.owner = ref
	case "environmentBrowser":
		n.browser = ref
	case "browser":
		n.fileBrowser = ref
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

// path is the inventory path of n, as stored.
func (n *node) path() string {
	if n.parent == nil {
		return ""
	}
	return n.parent.path() + "/" + n.name
}

func (n *node) String() string { return fmt.Sprintf("%s (%s)", displayed(n.path()), n.ref.Value) }

// shortName is what a person would write for n.
func (n *node) shortName() string {
	if n.ref.Type == "ResourcePool" && n.parent != nil {
		return n.parent.shortName() + "/" + displayed(n.name)
	}
	return displayed(n.name)
}
