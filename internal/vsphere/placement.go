package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// Site is a pool's spec with every name found in the inventory.
type Site struct {
	ISOStore Datastore
	// Placements has one entry for each failure domain, or one with no name.
	Placements []*Placement
}

// Placement is everything that goes into creating a VM in one failure domain.
type Placement struct {
	Domain string

	spec       *v1alpha1.VsphereAgentPoolSpec
	folder     folderPath
	pool       *node
	compute    *node
	storage    *node
	datastores []*node
	policy     *storagePolicy
	// outage says why storage that is set up rightly cannot hold a VM for now.
	outage   error
	networks []types.BaseVirtualDeviceBackingInfo
	// networkNodes parallels networks.
	networkNodes []*node
	base         *types.VirtualMachineConfigInfo
	tagIDs       []string
}

// Placement returns the named domain's placement, or the first if that domain is no longer listed.
func (s *Site) Placement(domain string) *Placement {
	return s.Placements[max(0, slices.IndexFunc(s.Placements, func(p *Placement) bool { return p.Domain == domain }))]
}

// resolver collects every problem of a spec instead of stopping at the first.
type resolver struct {
	session *Session
	inv     *Inventory
	spec    *v1alpha1.VsphereAgentPoolSpec
	dc      *node
	errs    []error
}

func (r *resolver) note(err error) {
	if err != nil && !slices.ContainsFunc(r.errs, func(seen error) bool { return seen.Error() == err.Error() }) {
		r.errs = append(r.errs, err)
	}
}

func (r *resolver) find(k kind, field, typed string, near *node) *node {
	n, err := r.inv.find(query{kind: k, field: field, typed: typed, within: r.dc, near: near})
	r.note(err)
	return n
}

// findStorage is find, but says so when the name is of the other kind of storage: the two are easily confused.
func (r *resolver) findStorage(k, other kind, field, typed string, near *node) *node {
	n, err := r.inv.find(query{kind: k, field: field, typed: typed, within: r.dc, near: near})
	if problem.Is(err, k.reason+"NotFound") {
		if mistaken, _ := r.inv.find(query{kind: other, typed: typed, within: r.dc}); mistaken != nil {
			err = problem.Config(k.reason+"NotFound", "%s: %v is a %s, but this field takes a %s; correct the name or the field",
				field, mistaken, other.noun, k.noun)
		}
	}
	r.note(err)
	return n
}

// Resolve finds all that spec names, and changes nothing. Its error joins every problem found.
func (s *Session) Resolve(ctx context.Context, inv *Inventory, spec *v1alpha1.VsphereAgentPoolSpec) (*Site, error) {
	r := &resolver{session: s, inv: inv, spec: spec}
	shared := Placement{spec: spec}
	r.note(checkHardware(spec))
	var err error
	shared.tagIDs, err = s.resolveTags(ctx, spec.VSphere.VMTags)
	r.note(err)
	if r.dc = r.find(datacenters, "spec.vsphere.datacenter", spec.VSphere.Datacenter, nil); r.dc == nil {
		return nil, errors.Join(r.errs...)
	}
	shared.folder, err = inv.findFolder(r.dc, cmp.Or(tidy(spec.VSphere.Folder), spec.HostedClusterRef.Name))
	r.note(err)
	if spec.Template.CloneFrom != "" {
		if template := r.find(templates, "spec.template.cloneFrom", spec.Template.CloneFrom, nil); template != nil {
			shared.base, err = s.readTemplate(ctx, template.ref)
			r.note(err)
		}
	}
	isoStore := r.findStorage(datastores, datastoreClusters, "spec.vsphere.isoDatastore", spec.VSphere.ISODatastore, nil)

	site := &Site{}
	domains := spec.VSphere.FailureDomains
	if len(domains) == 0 {
		domains = []v1alpha1.FailureDomain{{}}
	}
	for i, domain := range domains {
		p := r.place(ctx, shared, i, domain)
		if p.compute != nil && isoStore != nil && !p.compute.reaches(isoStore) {
			r.note(problem.Config("DatastoreUnreachable", "spec.vsphere.isoDatastore: no host of %v reaches %v; choose a shared datastore",
				p.compute, isoStore))
		}
		site.Placements = append(site.Placements, p)
	}
	// An outage is what failure domains are for, so it stops the pool only when no domain is left.
	if !slices.ContainsFunc(site.Placements, func(p *Placement) bool { return p.outage == nil }) {
		for _, p := range site.Placements {
			r.note(p.outage)
		}
	}
	if len(r.errs) > 0 {
		return nil, errors.Join(r.errs...)
	}
	site.ISOStore = datastoreOf(isoStore)
	return site, nil
}

func (r *resolver) place(ctx context.Context, p Placement, index int, domain v1alpha1.FailureDomain) *Placement {
	base := &r.spec.VSphere
	// pick names the field that a value really came from.
	pick := func(name, override, inherited string) (field, value string) {
		if override != "" {
			return fmt.Sprintf("spec.vsphere.failureDomains[%d].%s", index, name), override
		}
		return "spec.vsphere." + name, inherited
	}
	p.Domain = domain.Name

	field, value := pick("resourcePool", domain.ResourcePool, base.ResourcePool)
	if p.pool = r.find(resourcePools, field, value, nil); p.pool != nil && p.pool.ref.Type != "ResourcePool" {
		p.pool = cmp.Or(r.inv.nodes[p.pool.rootPool], &node{ref: p.pool.rootPool, owner: p.pool.ref})
	}
	if p.pool != nil {
		p.compute = cmp.Or(r.inv.nodes[p.pool.owner], &node{ref: p.pool.owner})
	}

	if field, value = pick("storagePolicy", domain.StoragePolicy, base.StoragePolicy); value != "" {
		var err error
		p.policy, err = r.session.resolvePolicy(ctx, field, value)
		r.note(err)
	}
	if domain.Datastore != "" || (domain.DatastoreCluster == "" && base.Datastore != "") {
		field, value = pick("datastore", domain.Datastore, base.Datastore)
		p.storage = r.findStorage(datastores, datastoreClusters, field, value, p.compute)
	} else {
		field, value = pick("datastoreCluster", domain.DatastoreCluster, base.DatastoreCluster)
		p.storage = r.findStorage(datastoreClusters, datastores, field, value, p.compute)
	}
	if p.storage != nil && p.compute != nil {
		err := p.selectDatastores(field)
		if r.note(err); err != nil && p.policy != nil {
			r.session.policies.forget() // the remedy may be to change what the policy admits
		}
	}

	field, value = pick("network", domain.Network, base.Network)
	r.connect(&p, field, value)
	for i, extra := range r.spec.Template.AdditionalNetworks {
		r.connect(&p, fmt.Sprintf("spec.template.additionalNetworks[%d].network", i), extra.Network)
	}
	return &p
}

func (r *resolver) connect(p *Placement, field, typed string) {
	n := r.find(networks, field, typed, p.compute)
	if n == nil {
		return
	}
	// vCenter would create the VM with a dead adapter, and only the discovery timeout would tell.
	// A network that no host at all lists proves nothing, and is left to vCenter.
	if p.compute != nil && !p.compute.reaches(n) && r.inv.anyHostHas(n) {
		r.note(problem.Config("NetworkUnreachable", "%s: no host of %v reaches %v; connect them or choose another network", field, p.compute, n))
		return
	}
	var backing types.BaseVirtualDeviceBackingInfo
	switch {
	case n.opaque != nil:
		backing = &types.VirtualEthernetCardOpaqueNetworkBackingInfo{
			OpaqueNetworkId: n.opaque.OpaqueNetworkId, OpaqueNetworkType: n.opaque.OpaqueNetworkType,
		}
	case n.ref.Type == "DistributedVirtualPortgroup":
		dvSwitch := r.inv.nodes[n.dvSwitch]
		if dvSwitch == nil {
			r.note(problem.Config("NoPermission", "%s: the account cannot see the switch of %v; grant it read-only access", field, n))
			return
		}
		backing = &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{
			Port: types.DistributedVirtualSwitchPortConnection{PortgroupKey: n.portgroupKey, SwitchUuid: dvSwitch.switchUUID},
		}
	default:
		backing = &types.VirtualEthernetCardNetworkBackingInfo{
			VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: n.name}, Network: &n.ref,
		}
	}
	p.networks, p.networkNodes = append(p.networks, backing), append(p.networkNodes, n)
}
