package vsphere

// Datastore is a datastore found in the inventory.
type Datastore struct {
	ID string

	name, datacenterPath string
	datacenter, browser  moRef
	url                  string
	// namespaced says that it is vSAN or vVol.
	namespaced bool
}

func datastoreOf(n *node) Datastore {
	dc := n.datacenter()
	return Datastore{
		ID:             n.ref.Value,
		name:           n.name,
		datacenterPath: dc.path(),
		datacenter:     dc.ref,
		browser:        n.fileBrowser,
		url:            n.datastore.Url,
		namespaced:     n.namespaced,
	}
}

func (d Datastore) ref() moRef { return moRef{Type: "Datastore", Value: d.ID} }

// isInaccessible reports whether vCenter says that no host can read a datastore.
func (inv *Inventory) isInaccessible(store Datastore) bool {
	n := inv.nodes[store.ref()]
	return n != nil && !n.datastore.Accessible
}

// Datastore returns the datastore with an ID, if the inventory has it.
func (inv *Inventory) Datastore(id string) (Datastore, bool) {
	n := inv.nodes[moRef{Type: "Datastore", Value: id}]
	if n == nil || n.datacenter() == nil {
		return Datastore{}, false
	}
	return datastoreOf(n), true
}
