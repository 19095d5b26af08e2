package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// judgeAll notes the objects that will not do in any cluster.
func (c *Chooser) judgeAll(ctx context.Context, isoBytes int64) error {
	held, err := c.heldOn(ctx, slices.Concat(c.all(DatacenterField), c.all(ResourcePoolField), c.all(ISODatastoreField), c.all(NetworkField)))
	if err != nil {
		return err
	}
	uplinks, err := c.uplinks(ctx)
	if err != nil {
		return err
	}
	judges := [fieldCount]func(*node) string{
		DatacenterField:   func(n *node) string { return held.lack(n, c.anywhere, OnDatacenter) },
		ResourcePoolField: func(n *node) string { return c.judgePool(n, held) },
		StorageField:      func(n *node) string { return c.judgeStorage(n, held) },
		ISODatastoreField: func(n *node) string { return c.judgeISOStore(n, held, isoBytes) },
		NetworkField:      func(n *node) string { return c.judgeNetwork(n, held, uplinks) },
	}
	for field, judge := range judges {
		c.unfit[field] = map[*node]string{}
		for _, n := range c.all(Field(field)) {
			c.unfit[field][n] = judge(n)
		}
	}
	return nil
}

func (c *Chooser) judgePool(pool *node, held grants) string {
	for at := pool; at != nil; at = at.parent {
		if at.ref.Type == "VirtualApp" {
			return "it belongs to a vApp, whose VMs have no folder"
		}
	}
	return held.lack(pool, c.anywhere, OnResourcePool)
}

func (c *Chooser) judgeStorage(storage *node, held grants) string {
	usable := c.usableMembers(storage)
	if len(usable) == 0 {
		return "it is empty, inaccessible or in maintenance"
	}
	for _, store := range usable {
		if lack := held.lack(store, c.anywhere, OnDatastore); lack != "" {
			return lack
		}
	}
	if len(c.roomyMembers(storage)) == 0 {
		return "it has no room for a VM to start"
	}
	return ""
}

func (c *Chooser) judgeISOStore(store *node, held grants, isoBytes int64) string {
	p := *c.anywhere
	p.isoStore = store
	why, _ := p.whyUnusable(store)
	if why == "" && store.datastore.FreeSpace < isoBytes {
		why = "it has no room for the ISO"
	}
	return cmp.Or(why, held.lack(store, &p, OnISODatastore))
}

func (c *Chooser) judgeNetwork(network *node, held grants, uplinks []moRef) string {
	if slices.Contains(uplinks, network.ref) {
		return "it holds a switch's uplinks, and takes no VM"
	}
	if _, err := c.anywhere.inv.networkBacking("spec.vsphere.network", network); err != nil {
		return err.Error()
	}
	return held.lack(network, c.anywhere, OnNetwork)
}

// usableMembers returns those of a datastore cluster's datastores that are up, or else the datastore itself if it is.
func (c *Chooser) usableMembers(storage *node) []*node {
	members := []*node{storage}
	if storage.ref.Type == "StoragePod" {
		members = storage.children
	}
	return filter(members, func(store *node) bool {
		why, _ := c.anywhere.whyUnusable(store)
		return why == ""
	})
}

func (c *Chooser) roomyMembers(storage *node) []*node {
	return filter(c.usableMembers(storage), func(store *node) bool { return store.datastore.FreeSpace >= c.anywhere.spaceNeeded() })
}

// uplinks returns the port groups that a distributed switch keeps for the hosts' own adapters.
func (c *Chooser) uplinks(ctx context.Context) ([]moRef, error) {
	groups, err := read[mo.DistributedVirtualPortgroup](ctx, c.session, refsTo(c.anywhere.inv.ofType("DistributedVirtualPortgroup")), "config.uplink")
	if err != nil {
		return nil, c.session.explain("reading the port groups", err)
	}
	var uplinks []moRef
	for i := range groups {
		if uplink := groups[i].Config.Uplink; uplink != nil && *uplink {
			uplinks = append(uplinks, groups[i].Self)
		}
	}
	return uplinks, nil
}

// FolderOffers needs the datacenter to be settled. It returns nothing if the account may use the folder that a pool has
// by default, and otherwise the folders that it may use.
func (c *Chooser) FolderOffers(ctx context.Context) ([]platform.Offer, error) {
	inv := c.anywhere.inv
	dc := c.menus[0][DatacenterField][0]
	usual, err := inv.findFolder(dc, c.anywhere.spec.HostedClusterRef.Name)
	if err != nil {
		return nil, err
	}
	folders := filter(inv.ofType(folderType), func(n *node) bool { return inv.folderWithID(inv.nodes[dc.vmFolder], n.ref.Value) != nil })
	held, err := c.heldOn(ctx, folders)
	if err != nil {
		return nil, err
	}
	scopes := []Scope{OnFolder}
	if len(usual.missing) > 0 {
		scopes = append(scopes, OnNewFolder)
	}
	lack := held.lack(usual.existing, c.anywhere, scopes...)
	if lack == "" {
		return nil, nil
	}
	var offers []platform.Offer
	for _, folder := range filter(folders, func(n *node) bool { return held.lack(n, c.anywhere, OnFolder) == "" }) {
		name := displayed(folder.path())
		// A slash in a name can make two paths look alike.
		if found, _ := inv.findFolder(dc, name); found.existing != folder || len(found.missing) > 0 {
			name = folder.ref.Value
		}
		offers = append(offers, platform.Offer{Name: name, ID: folder.ref.Value, Called: displayed(folder.name)})
	}
	if len(offers) == 0 {
		return nil, problem.Config(reasonNoPermission, "no VM folder of %v will do: %s; add that to its role there", dc, lack)
	}
	return offers, nil
}

// grant is one privilege on one object.
type grant struct {
	on moRef
	id string
}

// grants are the privileges that the account holds.
type grants map[grant]bool

// lack names what the account lacks on an object of a placement, or is empty.
func (g grants) lack(n *node, p *Placement, scopes ...Scope) string {
	var missing []string
	for _, privilege := range Privileges() {
		if slices.Contains(scopes, privilege.On) && privilege.Feature.usedBy(p) && !g[grant{on: n.ref, id: privilege.ID}] {
			missing = append(missing, privilege.ID)
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("the account lacks %s on %s", strings.Join(missing, ", "), cmp.Or(n.shortName(), n.ref.Value))
}

// heldOn asks about all objects in one call, because a vCenter can have thousands of networks and folders.
func (c *Chooser) heldOn(ctx context.Context, objects []*node) (grants, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	var ids []string
	for _, privilege := range Privileges() {
		if privilege.Feature == Always || privilege.Feature == ForNamespaces {
			ids = append(ids, privilege.ID)
		}
	}
	slices.Sort(ids)
	asker := &Inspection{session: c.session}
	return asker.granted(ctx, "the inventory", refsTo(objects), slices.Compact(ids))
}

func refsTo(objects []*node) []moRef {
	var refs []moRef
	for _, n := range objects {
		refs = append(refs, n.ref)
	}
	return refs
}
