package vsphere

import (
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// Site is a pool's spec with every name found in the inventory.
type Site struct {
	// ISOStore is spec.vsphere.isoDatastore. It may be empty if no failure domain boots from it.
	ISOStore Datastore
	// Placements has one entry for each failure domain, or one with no name.
	Placements []*Placement
}

// Placement is everything that goes into creating a VM in one failure domain.
type Placement struct {
	Domain string

	spec *v1alpha1.VsphereAgentPoolSpec
	inv  *Inventory
	// outage says why hosts or storage that are set up rightly cannot take a VM for now.
	outage error
	// closed says that the domain is cordoned or draining. Little more than its networks is known then.
	closed bool

	folder folderPath
	pool   *node
	// compute is the cluster or standalone host that owns pool.
	compute *node
	// hosts can run a VM now. There are none during an outage, or if the account sees none.
	hosts   []*node
	version types.HardwareVersion

	// isoField is the field of the spec that names isoStore.
	isoStore *node
	isoField string
	// storage is the datastore or datastore cluster that the spec names.
	storage *node
	// datastores are those of storage that can hold a VM now.
	datastores []*node
	// policy is nil despite wantsPolicy if it could not be read.
	policy      *storagePolicy
	wantsPolicy bool

	// networks has one entry for each adapter, and networkBackings connects the adapter to it.
	networks        []*node
	networkBackings []types.BaseVirtualDeviceBackingInfo

	// pciDevices are those of the spec, and needs are all that a VM takes of its host, with those of the template.
	pciDevices []hub.PCIDevice
	needs      []deviceNeed
	// offers is nil unless there are needs and the hosts could be read.
	offers deviceOffers

	// template and templateConfig are set if the spec has cloneFrom.
	template       moRef
	templateConfig *types.VirtualMachineConfigInfo
}

// Placement returns the named domain's placement, or the first if the pool has no such domain.
func (s *Site) Placement(domain string) *Placement {
	for _, p := range s.Placements {
		if p.Domain == domain {
			return p
		}
	}
	return s.Placements[0]
}

// memory is that of one VM, in bytes.
func (p *Placement) memory() int64 { return int64(p.spec.Template.MemoryMiB) * mib }
