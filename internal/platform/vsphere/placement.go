package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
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

	spec    *v1alpha1.VsphereAgentPoolSpec
	inv     *Inventory
	folder  folderPath
	pool    *node
	compute *node
	// hosts can run a VM now. There are none during an outage, or if the account sees none.
	hosts      []*node
	version    types.HardwareVersion
	isoStore   *node
	storage    *node
	datastores []*node
	// policy is nil despite wantsPolicy if it could not be read.
	policy      *storagePolicy
	wantsPolicy bool
	// outage says why hosts or storage that are set up rightly cannot take a VM for now.
	outage   error
	networks []types.BaseVirtualDeviceBackingInfo
	// networkNodes parallels networks.
	networkNodes []*node
	template     moRef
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
	found, err := s.Inspect(ctx, inv, spec)
	if err != nil {
		return nil, err
	}
	return &Site{ISOStore: datastoreOf(found.placements[0].isoStore), Placements: found.placements}, nil
}

// Inspect finds as much as exists of what spec names, and changes nothing. Its error joins every problem found.
// The Inspection is nil only if not even the datacenter exists.
func (s *Session) Inspect(ctx context.Context, inv *Inventory, spec *v1alpha1.VsphereAgentPoolSpec) (*Inspection, error) {
	r := &resolver{session: s, inv: inv, spec: spec}
	placements := r.placeAll(ctx)
	r.noteTotalOutage(placements)
	problems := errors.Join(r.errs...)
	if r.dc == nil {
		return nil, problems
	}
	root := inv.nodes[s.vim.ServiceContent.RootFolder]
	return &Inspection{session: s, spec: spec, root: root, datacenter: r.dc, placements: placements}, problems
}

// noteTotalOutage reports the outages if no failure domain is left. An outage of some is what failure domains are for.
func (r *resolver) noteTotalOutage(placements []*Placement) {
	if slices.ContainsFunc(placements, func(p *Placement) bool { return p.outage == nil }) {
		return
	}
	for _, p := range placements {
		r.note(p.outage)
	}
}

// placeAll finds as much of each failure domain as exists. Without the datacenter that is nothing.
func (r *resolver) placeAll(ctx context.Context) []*Placement {
	spec := r.spec
	shared := Placement{spec: spec, inv: r.inv}
	r.note(checkHardware(spec))
	var err error
	shared.tagIDs, err = r.session.resolveTags(ctx, spec.VSphere.VMTags)
	r.note(err)
	r.dc = r.find(datacenters, "spec.vsphere.datacenter", spec.VSphere.Datacenter, nil)
	if r.dc == nil {
		return nil
	}
	shared.folder, err = r.inv.findFolder(r.dc, cmp.Or(tidy(spec.VSphere.Folder), spec.HostedClusterRef.Name))
	r.note(err)
	if spec.Template.CloneFrom != "" {
		r.findTemplate(ctx, &shared)
	}
	shared.isoStore = r.findStorage(datastores, datastoreClusters, "spec.vsphere.isoDatastore", spec.VSphere.ISODatastore, nil)

	var placements []*Placement
	for i, domain := range hub.FailureDomains(spec) {
		placements = append(placements, r.place(ctx, shared, i, domain))
	}
	return placements
}

func (r *resolver) findTemplate(ctx context.Context, p *Placement) {
	template := r.find(templates, "spec.template.cloneFrom", r.spec.Template.CloneFrom, nil)
	if template == nil {
		return
	}
	base, err := r.session.readTemplate(ctx, template.ref)
	if err == nil {
		_, err = extraDevices(base)
	}
	if err != nil {
		r.session.templates.drop(template.ref) // The remedy is to change the template.
		r.note(err)
		return
	}
	p.template = template.ref
	p.base = base
}

// findPool sets the resource pool and its cluster. A cluster's name stands for its root pool.
func (r *resolver) findPool(p *Placement, field, typed string) {
	pool := r.find(resourcePools, field, typed, nil)
	if pool == nil {
		return
	}
	for at := pool; at != nil; at = at.parent {
		if at.ref.Type == "VirtualApp" {
			r.note(problem.Config("ResourcePoolIsVApp", "%s: %v is a vApp, whose VMs have no folder; name a resource pool outside it", field, at))
			return
		}
	}
	if pool.ref.Type != "ResourcePool" {
		pool = cmp.Or(r.inv.nodes[pool.rootPool], &node{ref: pool.rootPool, owner: pool.ref})
	}
	p.pool = pool
	p.compute = cmp.Or(r.inv.nodes[pool.owner], &node{ref: pool.owner})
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
	r.findPool(&p, field, value)
	field, value = pick("network", domain.Network, base.Network)
	r.connect(&p, field, value)
	for i, extra := range r.spec.Template.AdditionalNetworks {
		r.connect(&p, fmt.Sprintf("spec.template.additionalNetworks[%d].network", i), extra.Network)
	}
	if p.compute != nil {
		r.note(p.checkISOStore())
		r.note(p.selectHosts())
	}
	r.note(r.session.selectVersion(ctx, &p))

	if field, value = pick("storagePolicy", domain.StoragePolicy, base.StoragePolicy); value != "" {
		var err error
		p.wantsPolicy = true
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
			r.session.policies.drop(p.policy.typed) // the remedy may be to change what the policy admits
		}
	}

	return &p
}

func (p *Placement) checkISOStore() error {
	if p.isoStore == nil || p.compute.reaches(p.isoStore) {
		return nil
	}
	return problem.Config("DatastoreUnreachable", "spec.vsphere.isoDatastore: no host of %v reaches %v; choose a shared datastore", p.compute, p.isoStore)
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
			r.note(problem.Config(reasonNoPermission, "%s: the account cannot see the switch of %v; grant it read-only access", field, n))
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
