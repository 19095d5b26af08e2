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
	recent map[vmKey]sentVM
}

type vmKey struct{ pool, name string }

// spot is where a VM is to go.
type spot struct {
	datastore *node
	// host is nil if DRS chooses.
	host *node
}

// sentVM is where a VM was sent, and what it takes there. It has no node, which would keep a whole inventory in memory.
type sentVM struct {
	at time.Time
	// host is the zero value if DRS chooses.
	datastore, host moRef
	space, memory   int64
}

func (v sentVM) hasHost() bool { return v.host != moRef{} }

// spotRequest asks the spreader for the spot of one VM.
type spotRequest struct {
	vm vmKey
	// advice are the datastores that Storage DRS recommends, best first.
	advice []moRef
	// needsHost says that DRS will not choose one.
	needsHost bool
}

// choose picks a VM's place and remembers it. A second choice for the same VM replaces the first.
func (s *spreader) choose(p *Placement, request spotRequest) (spot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil {
		s.recent = map[vmKey]sentVM{}
	}
	maps.DeleteFunc(s.recent, func(key vmKey, old sentVM) bool { return key == request.vm || time.Since(old.at) > burstAge })
	chosen := spot{datastore: s.chooseDatastore(p, request.advice)}
	if chosen.datastore == nil {
		return spot{}, problem.Transient(platform.ReasonNoCapacity, "%v has no datastore with the %d GiB that a VM needs to start; free some space",
			p.storage, p.spaceNeeded()/gib)
	}
	sent := sentVM{at: time.Now(), datastore: chosen.datastore.ref, space: p.spaceNeeded(), memory: p.memory()}
	if request.needsHost {
		chosen.host = s.chooseHost(p, request.vm.pool, chosen.datastore)
		sent.host = chosen.host.ref
	}
	s.recent[request.vm] = sent
	return chosen, nil
}

// chooseDatastore follows Storage DRS to a member that has had none of the burst. Beyond that, each member with room
// gets a share in proportion to its free space.
func (s *spreader) chooseDatastore(p *Placement, advice []moRef) *node {
	sent := map[moRef]int{}
	// unseen is the space of the VMs that were sent after the inventory was read.
	unseen := map[moRef]int64{}
	for _, earlier := range s.recent {
		sent[earlier.datastore]++
		if earlier.at.After(p.inv.TakenAt) {
			unseen[earlier.datastore] += earlier.space
		}
	}
	roomy := filter(p.datastores, func(store *node) bool { return store.datastore.FreeSpace-unseen[store.ref] >= p.spaceNeeded() })
	if len(roomy) == 0 {
		return nil
	}
	for _, advised := range advice {
		i := slices.IndexFunc(roomy, func(store *node) bool { return store.ref == advised })
		if i >= 0 && sent[advised] == 0 {
			return roomy[i]
		}
	}
	share := func(store *node) int64 { return store.datastore.FreeSpace / int64(sent[store.ref]+1) }
	return slices.MaxFunc(roomy, func(a, b *node) int { return cmp.Compare(share(a), share(b)) })
}

// chooseHost picks, among the hosts with memory to spare if there are any, the one with the fewest of the pool's VMs.
func (s *spreader) chooseHost(p *Placement, pool string, datastore *node) *node {
	unseen := s.unseenMemory(p.inv)
	candidates := filter(p.hosts, func(host *node) bool { return host.has(datastore.ref) })
	roomy := filter(candidates, func(host *node) bool { return host.freeMemory()-unseen[host.ref] >= p.memory() })
	if len(roomy) > 0 {
		candidates = roomy
	}
	siblings := s.vmsPerHost(p.inv, pool)
	return slices.MinFunc(candidates, func(a, b *node) int {
		return cmp.Or(cmp.Compare(siblings[a.ref], siblings[b.ref]), byFreeMemory(b, a))
	})
}

// unseenMemory has, for each host, the memory of the VMs that were sent there after the inventory was read.
func (s *spreader) unseenMemory(inv *Inventory) map[moRef]int64 {
	unseen := map[moRef]int64{}
	for _, earlier := range s.recent {
		if earlier.hasHost() && earlier.at.After(inv.TakenAt) {
			unseen[earlier.host] += earlier.memory
		}
	}
	return unseen
}

// vmsPerHost counts a pool's VMs on each host. One that the inventory does not show yet counts where it was sent.
func (s *spreader) vmsPerHost(inv *Inventory, pool string) map[moRef]int {
	hostOf := map[string]moRef{}
	for key, earlier := range s.recent {
		if earlier.hasHost() && key.pool == pool {
			hostOf[key.name] = earlier.host
		}
	}
	for _, vm := range inv.vmsOfPool[pool] {
		hostOf[vm.Name] = vm.host
	}
	counts := map[moRef]int{}
	for _, host := range hostOf {
		counts[host]++
	}
	return counts
}
