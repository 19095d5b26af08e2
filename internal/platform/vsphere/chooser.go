package vsphere

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/internal/platform"
)

// Field is a part of a new pool's placement.
type Field int

// Fields. Storage is a datastore or a datastore cluster.
const (
	DatacenterField Field = iota
	ResourcePoolField
	StorageField
	ISODatastoreField
	NetworkField
	fieldCount
)

// fieldKinds has the objects that each field can name.
var fieldKinds = [fieldCount]kind{
	DatacenterField:   datacenters,
	ResourcePoolField: resourcePools,
	StorageField:      {noun: "datastore or datastore cluster", types: slices.Concat(datastores.types, datastoreClusters.types)},
	ISODatastoreField: {noun: "ISO datastore", types: datastores.types},
	NetworkField:      networks,
}

// Noun is what messages call the field's objects.
func (f Field) Noun() string { return fieldKinds[f].noun }

// menu is what one host offers for each field. Any one of each makes a placement that works.
type menu [fieldCount][]*node

func (m menu) complete() bool {
	return !slices.ContainsFunc(m[:], func(objects []*node) bool { return len(objects) == 0 })
}

// Chooser narrows a vCenter's inventory down to one placement. Whatever it offers can be completed to one that works.
type Chooser struct {
	session *Session
	// anywhere is the new pool's placement in a cluster that reaches everything.
	anywhere *Placement
	menus    []menu
	// unfit says for each field why an object will not do, whatever else is chosen.
	unfit [fieldCount]map[*node]string
}

// Offers returns what is left for a field.
func (c *Chooser) Offers(field Field) []platform.Offer {
	hosts := map[*node]int{}
	for _, m := range c.menus {
		for _, n := range m[field] {
			hosts[n]++
		}
	}
	var offers []platform.Offer
	for n, count := range hosts {
		offers = append(offers, platform.Offer{Name: c.nameOf(field, n), ID: n.ref.Value, Detail: c.describe(field, n, count)})
	}
	return offers
}

// Narrow keeps those objects of a field that a name, a path or an ID fits, and of the other fields what goes with them.
// If that would leave nothing, it says why and keeps all.
func (c *Chooser) Narrow(field Field, typed string) error {
	named := c.named(field, typed)
	if len(named) == 0 {
		return fmt.Errorf("there is no %s %q", field.Noun(), tidy(typed))
	}
	if c.keep(field, func(n *node) bool { return slices.Contains(named, n) }) {
		return nil
	}
	why := cmp.Or(c.unfit[field][named[0]], "no host that can run the VMs has it together with all else that they need")
	return fmt.Errorf("%v will not do: %s", named[0], why)
}

// Take settles a field on one of its offers.
func (c *Chooser) Take(field Field, offer platform.Offer) {
	c.keep(field, func(n *node) bool { return n.ref.Value == offer.ID })
}

// IsDatastoreCluster tells the two kinds of storage apart.
func (c *Chooser) IsDatastoreCluster(offer platform.Offer) bool {
	return c.anywhere.inv.withID("StoragePod", offer.ID) != nil
}

// keep reports whether any placement is left with the wanted objects, and only then drops the others.
func (c *Chooser) keep(field Field, wanted func(*node) bool) bool {
	var left []menu
	for _, m := range c.menus {
		m[field] = filter(m[field], wanted)
		if m.complete() {
			left = append(left, m)
		}
	}
	if len(left) > 0 {
		c.menus = left
	}
	return len(left) > 0
}

// named reads a name as a pool's spec would, and failing that, in any case.
func (c *Chooser) named(field Field, typed string) []*node {
	inv := c.anywhere.inv
	q := query{kind: fieldKinds[field], typed: typed}
	found := inv.matches(q)
	if len(found) == 0 {
		found = filter(q.candidates(inv.ofType), func(n *node) bool { return strings.EqualFold(n.shortName(), tidy(typed)) })
	}
	for i, n := range found {
		// A cluster's name stands for its root pool.
		found[i] = cmp.Or(inv.nodes[n.rootPool], n)
	}
	return found
}

// maxName is the length that every inventory field of a spec allows.
const maxName = 256

// nameOf returns the shortest way to write an object that fits no other, even one that the cluster does not reach yet.
func (c *Chooser) nameOf(field Field, n *node) string {
	q := query{kind: fieldKinds[field]}
	if field != DatacenterField {
		q.within = n.datacenter()
	}
	for _, name := range []string{n.shortName(), displayed(n.path())} {
		q.typed = name
		if name == tidy(name) && len(name) <= maxName && slices.Equal(c.anywhere.inv.matches(q), []*node{n}) {
			return name
		}
	}
	return n.ref.Value
}

func (c *Chooser) describe(field Field, n *node, hosts int) string {
	var parts []string
	if c.nameOf(field, n) == n.ref.Value {
		parts = append(parts, displayed(n.path()))
	}
	if n.ref.Type == "StoragePod" {
		parts = append(parts, "datastore cluster")
	}
	if field == StorageField || field == ISODatastoreField {
		var free int64
		for _, store := range c.usableMembers(n) {
			free += store.datastore.FreeSpace
		}
		parts = append(parts, fmt.Sprintf("%d GiB free", free/gib))
	}
	if len(c.anywhere.inv.ofType("HostSystem")) > 0 {
		parts = append(parts, fmt.Sprintf("usable hosts: %d", hosts))
	}
	return strings.Join(parts, ", ")
}
