package vsphere

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// burstAge is how long a VM counts as part of a burst.
const burstAge = 10 * time.Minute

// spreader spreads a burst over datastores and hosts. The inventory and Storage DRS know nothing of the VMs
// that are on their way, and would send them all to one place.
type spreader struct {
	mu     sync.Mutex
	recent map[vmKey]spot
}

type vmKey struct{ pool, name string }

// spot is where a VM was sent, and what it takes there.
type spot struct {
	at        time.Time
	datastore *node
	// host is nil if DRS chooses.
	host          *node
	space, memory int64
}

// wish is what is asked of the spreader.
type wish struct {
	vm vmKey
	// advice are the datastores that Storage DRS recommends, best first.
	advice   []moRef
	withHost bool
}

// choose picks a VM's place and remembers it. A second choice for the same VM replaces the first.
func (s *spreader) choose(p *Placement, w wish) (spot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil {
		s.recent = map[vmKey]spot{}
	}
	maps.DeleteFunc(s.recent, func(key vmKey, old spot) bool { return key == w.vm || time.Since(old.at) > burstAge })
	chosen := spot{at: time.Now(), datastore: s.datastore(p, w.advice), space: p.spaceNeeded(), memory: p.memory()}
	if chosen.datastore == nil {
		return spot{}, problem.Transient(platform.ReasonNoCapacity, "%v has no datastore with the %d GiB that a VM needs to start; free some space",
			p.storage, p.spaceNeeded()/gib)
	}
	if w.withHost {
		chosen.host = s.host(p, w.vm.pool, chosen.datastore)
	}
	s.recent[w.vm] = chosen
	return chosen, nil
}

// datastore follows Storage DRS to a member that has had none of the burst. Beyond that, each member with room
// gets a share in proportion to its free space.
func (s *spreader) datastore(p *Placement, advice []moRef) *node {
	sent := map[moRef]int{}
	unseen := map[moRef]int64{}
	for _, earlier := range s.recent {
		sent[earlier.datastore.ref]++
		if earlier.at.After(p.inv.TakenAt) {
			unseen[earlier.datastore.ref] += earlier.space
		}
	}
	roomy := filter(p.datastores, func(ds *node) bool { return ds.datastore.FreeSpace-unseen[ds.ref] >= p.spaceNeeded() })
	if len(roomy) == 0 {
		return nil
	}
	for _, advised := range advice {
		i := slices.IndexFunc(roomy, func(ds *node) bool { return ds.ref == advised })
		if i >= 0 && sent[advised] == 0 {
			return roomy[i]
		}
	}
	share := func(ds *node) int64 { return ds.datastore.FreeSpace / int64(sent[ds.ref]+1) }
	return slices.MaxFunc(roomy, func(a, b *node) int { return cmp.Compare(share(a), share(b)) })
}

// host picks, among the hosts with memory to spare if there are any, the one with the fewest of the pool's VMs.
func (s *spreader) host(p *Placement, pool string, datastore *node) *node {
	hostOf := map[string]moRef{}
	unseen := map[moRef]int64{}
	for key, earlier := range s.recent {
		if earlier.host == nil {
			continue
		}
		if key.pool == pool {
			hostOf[key.name] = earlier.host.ref
		}
		if earlier.at.After(p.inv.TakenAt) {
			unseen[earlier.host.ref] += earlier.memory
		}
	}
	for _, vm := range p.inv.VMs {
		if vm.Marker.Pool == pool {
			hostOf[vm.Name] = vm.host
		}
	}
	siblings := map[moRef]int{}
	for _, host := range hostOf {
		siblings[host]++
	}
	candidates := filter(p.hosts, func(host *node) bool { return host.has(datastore.ref) })
	roomy := filter(candidates, func(host *node) bool { return host.freeMemory()-unseen[host.ref] >= p.memory() })
	if len(roomy) > 0 {
		candidates = roomy
	}
	return slices.MinFunc(candidates, func(a, b *node) int {
		return cmp.Or(cmp.Compare(siblings[a.ref], siblings[b.ref]), byFreeMemory(b, a))
	})
}

func (n *node) freeMemory() int64 { return n.host.memory - n.host.memoryUsed }

func byFreeMemory(a, b *node) int { return cmp.Compare(a.freeMemory(), b.freeMemory()) }
