package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

// Resolve finds all that spec names, and changes nothing. Its error joins every problem that keeps VMs from being
// made, which a failure to read tags does not.
func (s *Session) Resolve(ctx context.Context, inv *Inventory, spec *v1alpha1.VsphereAgentPoolSpec) (*Site, error) {
	return s.resolve(ctx, inv, spec, isTagMistake)
}

func (s *Session) resolve(ctx context.Context, inv *Inventory, spec *v1alpha1.VsphereAgentPoolSpec, countsForTags func(error) bool) (*Site, error) {
	r := &resolver{session: s, inv: inv, spec: spec, countsForTags: countsForTags}
	found, err := r.inspect(ctx)
	if err != nil {
		return nil, err
	}
	return &Site{ISOStore: found.shared.ISOStore(), Placements: r.placements}, nil
}

// Inspect finds as much as exists of what spec names, and changes nothing. Its error joins every problem found.
// The Inspection is nil only if not even the datacenter exists.
func (s *Session) Inspect(ctx context.Context, inv *Inventory, spec *v1alpha1.VsphereAgentPoolSpec) (*Inspection, error) {
	r := &resolver{session: s, inv: inv, spec: spec}
	return r.inspect(ctx)
}

func (r *resolver) inspect(ctx context.Context) (*Inspection, error) {
	shared := r.placeAll(ctx)
	open := filter(r.placements, isOpen)
	r.noteTotalOutage(open)
	problems := errors.Join(r.errs...)
	if r.dc == nil {
		return nil, problems
	}
	root := r.inv.nodes[r.session.vim.ServiceContent.RootFolder]
	return &Inspection{session: r.session, spec: r.spec, root: root, datacenter: r.dc, shared: shared, placements: open}, problems
}

// resolver collects every problem of a spec instead of stopping at the first.
type resolver struct {
	session *Session
	inv     *Inventory
	spec    *v1alpha1.VsphereAgentPoolSpec
	// countsForTags, if set, picks the problems with tags that are noted.
	countsForTags func(error) bool

	dc *node
	// placements has one entry for each failure domain, closed or not.
	placements []*Placement
	errs       []error
}

// note keeps a problem. Failure domains share fields, so one that was noted already is left out.
func (r *resolver) note(err error) {
	if err == nil {
		return
	}
	noted := slices.ContainsFunc(r.errs, func(earlier error) bool { return earlier.Error() == err.Error() })
	if !noted {
		r.errs = append(r.errs, err)
	}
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

// find returns nil, and notes why, unless the value names exactly one object.
func (r *resolver) find(k kind, field, typed string, near *node) *node {
	n, err := r.inv.find(query{kind: k, field: field, typed: typed, within: r.dc, near: near})
	r.note(err)
	return n
}

// findStorage is find, but says so when the name is of the other kind of storage: the two are easily confused.
func (r *resolver) findStorage(k, other kind, field, typed string, near *node) *node {
	n, err := r.inv.find(query{kind: k, field: field, typed: typed, within: r.dc, near: near})
	if problem.Is(err, k.reason+"NotFound") {
		mistaken, _ := r.inv.find(query{kind: other, typed: typed, within: r.dc})
		if mistaken != nil {
			err = problem.Config(k.reason+"NotFound", "%s: %v is a %s, but this field takes a %s; correct the name or the field",
				field, mistaken, other.noun, k.noun)
		}
	}
	r.note(err)
	return n
}

// placeAll finds as much of each failure domain as exists, and returns what they share. Without the datacenter that is nothing.
func (r *resolver) placeAll(ctx context.Context) *Placement {
	spec := r.spec
	shared := Placement{spec: spec, inv: r.inv}
	r.note(checkHardware(spec))
	_, err := r.session.resolveTags(ctx, spec.VSphere.VMTags)
	if r.countsForTags != nil {
		err = keepOf(err, r.countsForTags)
	}
	r.note(err)
	r.dc = r.find(datacenters, "spec.vsphere.datacenter", spec.VSphere.Datacenter, nil)
	if r.dc == nil {
		return nil
	}
	folder := cmp.Or(tidy(spec.VSphere.Folder), spec.HostedClusterRef.Name)
	shared.folder, err = r.inv.findFolder(r.dc, folder)
	r.note(err)
	if spec.Template.CloneFrom != "" {
		r.findTemplate(ctx, &shared)
	}
	r.note(shared.readDevices())
	r.note(shared.checkFirmware())
	shared.isoStore = r.findPoolISOStore()

	for i, domain := range hub.FailureDomains(spec) {
		r.placements = append(r.placements, r.place(ctx, shared, domainSpec{FailureDomain: domain, index: i}))
	}
	return &shared
}

func (r *resolver) findTemplate(ctx context.Context, p *Placement) {
	template := r.find(templates, "spec.template.cloneFrom", r.spec.Template.CloneFrom, nil)
	if template == nil {
		return
	}
	config, err := r.session.readTemplate(ctx, template.ref)
	if err == nil {
		// The devices are built only to learn now whether they can be.
		_, err = extraDevices(config)
	}
	if err != nil {
		// The remedy is to change the template, so it is read anew next time.
		r.session.templates.Drop(template.ref)
		r.note(err)
		return
	}
	p.template = template.ref
	p.templateConfig = config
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
	// The account may see neither the root pool nor the cluster, so a node that has only the ID stands in.
	if pool.ref.Type != "ResourcePool" {
		pool = cmp.Or(r.inv.nodes[pool.rootPool], &node{ref: pool.rootPool, details: &details{owner: pool.ref}})
	}
	p.pool = pool
	p.compute = cmp.Or(r.inv.nodes[pool.owner], newNode(pool.owner))
}

// domainSpec is one entry of spec.vsphere.failureDomains.
type domainSpec struct {
	v1alpha1.FailureDomain
	index int
}

// setting returns the domain's own value or else the pool's, and the field that it came from.
func (d domainSpec) setting(name, override, inherited string) (field, value string) {
	if override != "" {
		return fmt.Sprintf("spec.vsphere.failureDomains[%d].%s", d.index, name), override
	}
	return "spec.vsphere." + name, inherited
}

// place adds what belongs to one failure domain to a copy of what all of them share.
func (r *resolver) place(ctx context.Context, shared Placement, domain domainSpec) *Placement {
	if hub.IsClosed(domain.State) {
		return r.placeClosed(shared, domain)
	}
	p := &shared
	p.Domain = domain.Name
	field, value := domain.setting("resourcePool", domain.ResourcePool, r.spec.VSphere.ResourcePool)
	r.findPool(p, field, value)
	r.findNetworks(p, domain)
	r.findISOStore(p, domain)
	if p.compute != nil {
		r.note(p.checkISOStore())
		r.note(p.selectHosts())
		r.note(r.session.selectDeviceHosts(ctx, p))
	}
	r.note(r.session.selectVersion(ctx, p))
	r.findPolicy(ctx, p, domain)
	r.findDatastores(p, domain)
	return p
}

func (r *resolver) findPolicy(ctx context.Context, p *Placement, domain domainSpec) {
	field, value := domain.setting("storagePolicy", domain.StoragePolicy, r.spec.VSphere.StoragePolicy)
	if value == "" {
		return
	}
	policy, err := r.session.resolvePolicy(ctx, field, value)
	r.note(err)
	p.wantsPolicy = true
	p.policy = policy
}

// findDatastores sets the storage for disks. A domain's datastore or datastore cluster overrides either of the pool's.
func (r *resolver) findDatastores(p *Placement, domain domainSpec) {
	inherited := &r.spec.VSphere
	usesDatastore := domain.Datastore != "" || (domain.DatastoreCluster == "" && inherited.Datastore != "")
	var field, value string
	if usesDatastore {
		field, value = domain.setting("datastore", domain.Datastore, inherited.Datastore)
		p.storage = r.findStorage(datastores, datastoreClusters, field, value, p.compute)
	} else {
		field, value = domain.setting("datastoreCluster", domain.DatastoreCluster, inherited.DatastoreCluster)
		p.storage = r.findStorage(datastoreClusters, datastores, field, value, p.compute)
	}
	if p.storage == nil || p.compute == nil {
		return
	}
	err := p.selectDatastores(field)
	r.note(err)
	if err != nil && p.policy != nil {
		// The remedy may be to change what the policy admits, so it is read anew next time.
		r.session.policies.Drop(p.policy.typed)
	}
}
