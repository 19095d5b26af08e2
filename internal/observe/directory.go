package observe

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
)

// Directory files the pools by the labels that their Agents have and that their NodePools ask for, so that no pool
// has to be compared with every other. The cache's indexes cannot do that, because a pool's namespace for Agents, its
// labels and its selector come from four objects. Its zero value is empty and ready.
type Directory struct {
	mu       sync.RWMutex
	profiles map[hub.PoolKey]profile
	// offering has each pool under every label of its Agents. wanting has it under one label of its selector, which is
	// enough, because an Agent must have them all. counting is the same for the Agents that its status counts.
	offering, wanting, counting shelves
	filed                       map[hub.PoolKey]filing
}

// filing has the labels under which a pool is in wanting and in counting.
type filing struct{ wants, counts []string }

// profile is what the Directory knows of a pool. A label is written "key=value".
type profile struct {
	namespace string
	// offers are the labels that the Agent of a new VM can have.
	offers []string
	// selector is the NodePool's, and counted selects the Agents that the pool's status counts.
	selector, counted labels.Selector
}

// anyLabel is the label that every Agent has.
const anyLabel = ""

// shelves hold pools by the namespace of their Agents and a label.
type shelves map[shelf]sets.Set[hub.PoolKey]

type shelf struct{ namespace, label string }

func (s shelves) add(namespace string, labels []string, key hub.PoolKey) {
	for _, label := range labels {
		place := shelf{namespace, label}
		if s[place] == nil {
			s[place] = sets.New[hub.PoolKey]()
		}
		s[place].Insert(key)
	}
}

func (s shelves) remove(namespace string, labels []string, key hub.PoolKey) {
	for _, label := range labels {
		place := shelf{namespace, label}
		if s[place].Delete(key).Len() == 0 {
			delete(s, place)
		}
	}
}

func (s shelves) collect(into sets.Set[hub.PoolKey], namespace string, labels ...string) {
	for _, label := range labels {
		maps.Copy(into, s[shelf{namespace, label}])
	}
}

// holding returns the pools that are filed under any of an Agent's labels.
func (s shelves) holding(agent *hub.Agent) []hub.PoolKey {
	keys := sets.New[hub.PoolKey]()
	s.collect(keys, agent.Namespace, append(hub.LabelPairs(agent.Labels), anyLabel)...)
	return keys.UnsortedList()
}

// rarest returns the label under which the fewest pools are filed, or anyLabel if there is none to choose from.
func (s shelves) rarest(namespace string, labels []string) string {
	if len(labels) == 0 {
		return anyLabel
	}
	return slices.MinFunc(labels, func(a, b string) int { return len(s[shelf{namespace, a}]) - len(s[shelf{namespace, b}]) })
}

func (w *World) profile() profile {
	offers := sets.New(anyLabel, hub.LabelInfraEnv+"="+w.Pool.Spec.InfraEnv)
	for _, domain := range w.Pool.Spec.Domains {
		offers.Insert(hub.LabelPairs(w.expectedLabels(domain))...)
	}
	selector, err := w.selector()
	if err != nil || w.NodePool == nil {
		selector = labels.Nothing()
	}
	return profile{
		namespace: w.AgentNamespace,
		offers:    sets.List(offers),
		selector:  selector,
		counted:   labels.SelectorFromSet(w.specLabels()),
	}
}

// requiredLabels are those that every Agent which the selector matches has had from its start. The second result is
// false if it matches none at all.
func requiredLabels(selector labels.Selector) ([]string, bool) {
	requirements, selectable := selector.Requirements()
	var required []string
	for _, requirement := range requirements {
		values := requirement.ValuesUnsorted()
		positive := requirement.Operator() == selection.Equals || requirement.Operator() == selection.In
		if positive && len(values) == 1 && !isLate(requirement.Key()) {
			required = append(required, requirement.Key()+"="+values[0])
		}
	}
	return required, selectable
}

// Refresh files a pool as the cache has it now. If that changes anything, it returns the pools that it may overlap
// with now or may have before.
func (d *Directory) Refresh(ctx context.Context, cache client.Reader, key hub.PoolKey) ([]hub.PoolKey, error) {
	// The cache is read under the lock, so that an older reading cannot replace a newer one.
	d.mu.Lock()
	defer d.mu.Unlock()
	current, err := readProfile(ctx, cache, key)
	if err != nil {
		return nil, err
	}
	former, known := d.profiles[key]
	if known && current != nil && reflect.DeepEqual(former, *current) {
		return nil, nil
	}
	neighbours := sets.New[hub.PoolKey]()
	if known {
		d.collectNeighbours(neighbours, former)
		d.remove(key)
	}
	if current != nil {
		d.collectNeighbours(neighbours, *current)
		d.add(key, *current)
	}
	return neighbours.Delete(key).UnsortedList(), nil
}

func readProfile(ctx context.Context, cache client.Reader, key hub.PoolKey) (*profile, error) {
	pool, err := hub.GetPool(ctx, cache, key)
	if err != nil || pool == nil {
		return nil, err
	}
	world, err := Read(ctx, cache, pool)
	if err != nil {
		return nil, err
	}
	return new(world.profile()), nil
}

func (d *Directory) add(key hub.PoolKey, added profile) {
	if d.profiles == nil {
		d.profiles = map[hub.PoolKey]profile{}
		d.filed = map[hub.PoolKey]filing{}
		d.offering = shelves{}
		d.wanting = shelves{}
		d.counting = shelves{}
	}
	d.profiles[key] = added
	d.offering.add(added.namespace, added.offers, key)
	filed := filing{wants: d.narrowest(added.namespace, added.selector), counts: d.narrowest(added.namespace, added.counted)}
	d.filed[key] = filed
	d.wanting.add(added.namespace, filed.wants, key)
	d.counting.add(added.namespace, filed.counts, key)
}

// narrowest returns the rarest label that a selector requires, or none if it matches nothing. It needs the mutex.
func (d *Directory) narrowest(namespace string, selector labels.Selector) []string {
	required, selectable := requiredLabels(selector)
	if !selectable {
		return nil
	}
	return []string{d.offering.rarest(namespace, required)}
}

func (d *Directory) remove(key hub.PoolKey) {
	removed := d.profiles[key]
	d.offering.remove(removed.namespace, removed.offers, key)
	d.wanting.remove(removed.namespace, d.filed[key].wants, key)
	d.counting.remove(removed.namespace, d.filed[key].counts, key)
	delete(d.profiles, key)
	delete(d.filed, key)
}

// collectNeighbours adds the pools that may take the profile's Agents, or whose Agents it may take.
func (d *Directory) collectNeighbours(into sets.Set[hub.PoolKey], of profile) {
	d.wanting.collect(into, of.namespace, of.offers...)
	d.offering.collect(into, of.namespace, d.narrowest(of.namespace, of.selector)...)
}

// neighbours returns the pools among which are all that overlap with the world's.
func (d *Directory) neighbours(ctx context.Context, cache client.Reader, w *World) ([]*hub.Pool, error) {
	keys := sets.New[hub.PoolKey]()
	d.mu.RLock()
	d.collectNeighbours(keys, w.profile())
	d.mu.RUnlock()

	var pools []*hub.Pool
	for key := range keys.Delete(w.Pool.Key()) {
		pool, err := hub.GetPool(ctx, cache, key)
		if err != nil {
			return nil, err
		}
		if pool != nil {
			pools = append(pools, pool)
		}
	}
	return pools, nil
}

// rarestLabel returns the label that the Agents of the fewest pools have, among those that a selector requires.
// It is anyLabel if the selector requires none.
func (d *Directory) rarestLabel(namespace string, selector labels.Selector) string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	required, _ := requiredLabels(selector)
	return d.offering.rarest(namespace, required)
}

// Wanting returns the pools whose Machines could take an Agent.
func (d *Directory) Wanting(agent *hub.Agent) []hub.PoolKey {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.DeleteFunc(d.wanting.holding(agent), func(key hub.PoolKey) bool { return !d.profiles[key].selector.Matches(labels.Set(agent.Labels)) })
}

// Counting returns the pools whose status counts an Agent.
func (d *Directory) Counting(agent *hub.Agent) []hub.PoolKey {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.DeleteFunc(d.counting.holding(agent), func(key hub.PoolKey) bool { return !d.profiles[key].counted.Matches(labels.Set(agent.Labels)) })
}

// Using returns the pools that name an InfraEnv.
func (d *Directory) Using(infraEnv *hub.InfraEnv) []hub.PoolKey {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.offering[shelf{infraEnv.Namespace, hub.LabelInfraEnv + "=" + infraEnv.Name}].UnsortedList()
}
