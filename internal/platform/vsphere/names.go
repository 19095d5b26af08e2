package vsphere

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/poolforge/poolforge/internal/problem"
)

var unescaper = strings.NewReplacer("%2f", "/", "%2F", "/", "%5c", `\`, "%5C", `\`, "%25", "%")

// displayed turns a stored name into what the vSphere Client shows.
func displayed(stored string) string { return norm.NFC.String(unescaper.Replace(stored)) }

// tidy removes what pasting adds to a name.
func tidy(typed string) string { return norm.NFC.String(strings.TrimSpace(typed)) }

// path is the inventory path of n, as stored.
func (n *node) path() string {
	if n.parent == nil {
		return ""
	}
	return n.parent.path() + "/" + n.name
}

func (n *node) String() string { return fmt.Sprintf("%s (%s)", displayed(n.path()), n.ref.Value) }

// answersTo reports whether text is n's name or the end of its path. It compares whole names from the
// end instead of splitting text, so a slash or a wildcard in a name is an ordinary character.
func (n *node) answersTo(text string) bool {
	if n.parent == nil {
		return text == ""
	}
	for _, name := range []string{displayed(n.name), norm.NFC.String(n.name)} {
		if text == name {
			return true
		}
		if rest, ok := strings.CutSuffix(text, "/"+name); ok && n.parent.answersTo(rest) {
			return true
		}
	}
	return false
}

func (n *node) hasID(text string) bool { return text == n.ref.Value || text == n.ref.String() }

// kind is a sort of inventory object that a field can name.
type kind struct {
	noun, reason string
	types        []string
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

func (inv *Inventory) find(q query) (*node, error) {
	var all []*node
	for _, n := range inv.nodes {
		if slices.Contains(q.kind.types, n.ref.Type) && (q.within == nil || n.datacenter() == q.within) {
			all = append(all, n)
		}
	}
	text := tidy(q.typed)
	var matches []*node
	for _, test := range []func(*node) bool{
		func(n *node) bool { return n.answersTo(q.typed) },
		func(n *node) bool { return n.answersTo(text) },
		func(n *node) bool { return n.hasID(text) },
		// govc cleans a path, so the OpenShift installer gets away with "/dc/host/cluster//Resources".
		func(n *node) bool { return n.answersTo(path.Clean(text)) },
	} {
		if matches = filter(all, test); len(matches) > 0 {
			break
		}
	}
	if len(matches) > 1 && q.near != nil {
		if reached := filter(matches, q.near.reaches); len(reached) > 0 {
			matches = reached
		}
	}
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		var names []string
		for _, n := range all {
			names = append(names, n.shortName())
		}
		return nil, notFound(q.kind, q.field, text, names)
	}
	var candidates []string
	for _, n := range matches {
		candidates = append(candidates, n.String())
	}
	return nil, ambiguous(q.kind, q.field, text, candidates)
}

// shortName is what a person would write for n.
func (n *node) shortName() string {
	if n.ref.Type == "ResourcePool" && n.parent != nil {
		return n.parent.shortName() + "/" + displayed(n.name)
	}
	return displayed(n.name)
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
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
	sorted := slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a, b)) })
	sorted = slices.Compact(sorted)
	return sorted[:min(3, len(sorted))]
}

func ambiguous(k kind, field, text string, candidates []string) error {
	slices.Sort(candidates)
	return problem.Config(k.reason+"Ambiguous", "%s: %q fits more than one %s; use the full path or the ID of one of: %s",
		field, text, k.noun, strings.Join(candidates, ", "))
}
