package vsphere

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/poolforge/poolforge/internal/problem"
)

// kind is a sort of inventory object that a field can name.
type kind struct {
	// noun is what messages call it.
	noun string
	// reason begins the reason of a problem, as in DatastoreNotFound.
	reason string
	types  []string
}

var (
	datacenters       = kind{"datacenter", "Datacenter", []string{"Datacenter"}}
	resourcePools     = kind{"resource pool", "ResourcePool", []string{"ResourcePool", "VirtualApp", "ClusterComputeResource", "ComputeResource"}}
	datastores        = kind{"datastore", "Datastore", []string{"Datastore"}}
	datastoreClusters = kind{"datastore cluster", "DatastoreCluster", []string{"StoragePod"}}
	networks          = kind{"network", "Network", []string{"Network", "DistributedVirtualPortgroup", "OpaqueNetwork"}}
	templates         = kind{"template", "Template", []string{"VirtualMachine"}}
)

// query is one field's value, to be found in the inventory.
type query struct {
	kind         kind
	field, typed string
	// within limits the search to a datacenter.
	within *node
	// near breaks a tie in favour of what this compute resource reaches.
	near *node
}

// find returns the one object that a query names. Its error offers the nearest names, or the objects to choose from.
func (inv *Inventory) find(q query) (*node, error) {
	matches := q.preferReachable(inv.matches(q))
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		var names []string
		for _, n := range q.candidates(inv.ofType) {
			names = append(names, n.shortName())
		}
		return nil, notFound(q.kind, q.field, tidy(q.typed), names)
	}
	var paths []string
	for _, n := range matches {
		paths = append(paths, n.String())
	}
	return nil, ambiguous(q.kind, q.field, tidy(q.typed), paths)
}

// lookUp returns some of the inventory's objects of a type.
type lookUp func(objectType string) []*node

// candidates returns what a look-up finds of the query's kind in its datacenter.
func (q query) candidates(find lookUp) []*node {
	var candidates []*node
	for _, objectType := range q.kind.types {
		for _, n := range find(objectType) {
			if q.within == nil || n.datacenter() == q.within {
				candidates = append(candidates, n)
			}
		}
	}
	return candidates
}

// matches tries the readings of the typed value, the most literal first, until one fits an object.
func (inv *Inventory) matches(q query) []*node {
	text := tidy(q.typed)
	// govc cleans a path, so the OpenShift installer gets away with "/dc/host/cluster//Resources".
	readings := []lookUp{inv.byPath(q.typed), inv.byPath(text), inv.byID(text), inv.byPath(path.Clean(text))}
	for _, reading := range readings {
		matches := q.candidates(reading)
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}

func (inv *Inventory) byPath(text string) lookUp {
	return func(objectType string) []*node { return inv.withPath(objectType, text) }
}

func (inv *Inventory) byID(id string) lookUp {
	return func(objectType string) []*node {
		n := inv.withID(objectType, id)
		if n == nil {
			return nil
		}
		return []*node{n}
	}
}

// preferReachable narrows several matches to those that the query's compute resource reaches, if it reaches any.
func (q query) preferReachable(matches []*node) []*node {
	if len(matches) < 2 || q.near == nil {
		return matches
	}
	reached := filter(matches, q.near.reaches)
	if len(reached) == 0 {
		return matches
	}
	return reached
}

func notFound(k kind, field, text string, names []string) error {
	remedy := "create it, or grant the account access to it"
	if len(names) > 0 {
		remedy = fmt.Sprintf("correct the name (nearest: %q) or create it", nearest(text, names))
	}
	return problem.Config(k.reason+"NotFound", "%s: there is no %s %q; %s", field, k.noun, text, remedy)
}

// nearest returns the three names that are most like text.
func nearest(text string, names []string) []string {
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(text))
	}
	byDistance := func(a, b string) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a, b)) }
	sorted := slices.SortedFunc(slices.Values(names), byDistance)
	sorted = slices.Compact(sorted)
	return sorted[:min(3, len(sorted))]
}

func ambiguous(k kind, field, text string, candidates []string) error {
	slices.Sort(candidates)
	return problem.Config(k.reason+"Ambiguous", "%s: %q fits more than one %s; use the full path or the ID of one of: %s",
		field, text, k.noun, strings.Join(candidates, ", "))
}
