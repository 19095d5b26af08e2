package vsphere

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

const (
	poolISOField       = "spec.vsphere.isoDatastore"
	reasonISOStoreDown = "ISODatastoreDown"
)

// findPoolISOStore finds spec.vsphere.isoDatastore. It need not exist if no new VM would boot from it.
func (r *resolver) findPoolISOStore() *node {
	typed := r.spec.VSphere.ISODatastore
	inherited := slices.ContainsFunc(hub.FailureDomains(r.spec), func(domain v1alpha1.FailureDomain) bool {
		return domain.ISODatastore == "" && !hub.IsClosed(domain.State)
	})
	if inherited {
		return r.findStorage(datastores, datastoreClusters, poolISOField, typed, nil)
	}
	store, _ := r.inv.find(query{kind: datastores, typed: typed, within: r.dc})
	return store
}

// findISOStore gives a domain its own ISO datastore, if it names one.
func (r *resolver) findISOStore(p *Placement, domain domainSpec) {
	p.isoField, _ = domain.setting("isoDatastore", domain.ISODatastore, "")
	if domain.ISODatastore != "" {
		p.isoStore = r.findStorage(datastores, datastoreClusters, p.isoField, domain.ISODatastore, p.compute)
	}
	if p.isoStore != nil && hub.HasOwnISODatastores(r.spec) {
		p.outage = p.isoStoreFault()
	}
}

func (p *Placement) checkISOStore() error {
	if p.isoStore == nil || p.compute.reaches(p.isoStore) {
		return nil
	}
	return problem.Config("DatastoreUnreachable", "%s: no host of %v reaches %v; choose a shared datastore, or give each failure domain "+
		"an isoDatastore that its hosts reach", p.isoField, p.compute, p.isoStore)
}

// isoStoreFault says why the inventory shows the domain's ISO datastore to be of no use now, if it does.
func (p *Placement) isoStoreFault() error {
	why := whyDown(p.isoStore)
	if why == "" {
		return nil
	}
	return problem.Config(reasonISOStoreDown, "%s: %v %s; mend that or choose another datastore", p.isoField, p.isoStore, why)
}

// whyDown says why a datastore is out of service, or nothing.
func whyDown(store *node) string {
	mode := store.datastore.MaintenanceMode
	switch {
	case !store.datastore.Accessible:
		return "is inaccessible"
	case mode != "" && mode != string(types.DatastoreSummaryMaintenanceModeStateNormal):
		return "is in maintenance"
	}
	return ""
}

// ISOStore returns the datastore from which the domain's VMs boot. A domain that gets no new VMs has none.
func (p *Placement) ISOStore() Datastore {
	if p.isoStore == nil {
		return Datastore{}
	}
	return datastoreOf(p.isoStore)
}

// imageStores tells where the pool's ISOs go.
func (s *Site) imageStores(spec *v1alpha1.VsphereAgentPoolSpec) platform.Site {
	site := platform.Site{ImageStore: s.ISOStore.ID}
	if !hub.HasOwnISODatastores(spec) {
		return site
	}
	for _, p := range filter(s.Placements, isOpen) {
		id := p.isoStore.ref.Value
		site.AddStore(p.Domain, platform.Store{ID: id, Name: p.isoStore.shortName(), Fault: p.isoStoreFault()})
		site.ImageStore = cmp.Or(site.ImageStore, id)
	}
	return site
}

// ISORoom is the state of one of a pool's ISO datastores.
type ISORoom struct {
	// Field is the first in the spec that names it.
	Field     string
	FreeBytes int64
	// Down says why it cannot be used now, if other failure domains can do without it.
	Down error
}

// ISORooms has an entry for each ISO datastore that was found.
func (in *Inspection) ISORooms() []ISORoom {
	var rooms []ISORoom
	seen := map[*node]bool{}
	anyUp := slices.ContainsFunc(in.placements, func(p *Placement) bool { return p.outage == nil })
	for _, p := range in.placements {
		if p.isoStore == nil || seen[p.isoStore] {
			continue
		}
		seen[p.isoStore] = true
		room := ISORoom{Field: p.isoField, FreeBytes: p.isoStore.datastore.FreeSpace}
		if anyUp && hub.HasOwnISODatastores(in.spec) {
			room.Down = p.isoStoreFault()
		}
		rooms = append(rooms, room)
	}
	return rooms
}
