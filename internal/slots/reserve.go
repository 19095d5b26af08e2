package slots

import (
	"iter"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolforge/poolforge/internal/addresses"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// Every new slot means a new ISO for all who use the InfraEnv, so they are reserved well ahead and in steps.
const (
	// burst is how many VMs a pool with no maxSize can add without waiting for an ISO.
	burst     = 50
	poolStep  = 32
	groupStep = 8
	// mostAtOnce keeps one pass short.
	mostAtOnce = 500
)

// Demand is what the plan says of the VMs to come.
type Demand struct {
	plan.SlotDemand
	// Busy says that VMs are on their way. A new ISO would only slow them down.
	Busy bool
}

// starves reports whether VMs wait for slots of a group.
func (d Demand) starves(group *addresses.Group) bool {
	return slices.ContainsFunc(group.Domains, func(domain string) bool { return slices.Contains(d.Domains, domain) })
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// mayNeed is how many VMs the pool has slots for, if its ranges allow.
func (b *Book) mayNeed(demand Demand) int {
	limits := b.world.Limits(time.Now())
	if b.world.Pool.Spec.Scaling.MaxSize != nil {
		return limits.MaxSize
	}
	vms := max(b.world.MostReplicas()+b.world.MostSpares(), len(b.users)+demand.Missing)
	return min(roundUp(vms+burst, poolStep), limits.MaxSize)
}

// inUse counts the records of a group that have a slot.
func (b *Book) inUse(group *addresses.Group) int {
	count := 0
	for _, u := range b.users {
		if u.group == group && u.slot != nil {
			count++
		}
	}
	return count
}

// target is how many slots a group should have for its records and for those to come. inSpec says that the spec
// itself asks for that many.
func (b *Book) target(group *addresses.Group, demand Demand) (slots int, inSpec bool) {
	groups := len(b.layout.Groups)
	share := (b.mayNeed(demand) + groups - 1) / groups
	slots = max(share, roundUp(b.inUse(group)+max(demand.Missing, 1), groupStep))
	inSpec = b.world.Pool.Spec.Scaling.MaxSize != nil
	most := b.world.Limits(time.Now()).MaxSize
	for _, entry := range group.Entries {
		if entry.Provider != nil {
			slots = most
			inSpec = true
		}
	}
	return min(slots, most), inSpec
}

// lacking is how many more slots a group should have and has the addresses for, or will have once its claims are answered.
func (b *Book) lacking(group *addresses.Group, demand Demand) int {
	target, _ := b.target(group, demand)
	lacking := target - b.inUse(group) - len(b.free[group])
	for _, entry := range group.Entries {
		lacking = min(lacking, b.expected(entry)-len(b.idleWith(entry)))
	}
	return max(0, lacking)
}

// idleWith returns the free slots, of any group, that have one of an entry's addresses.
func (b *Book) idleWith(entry *addresses.Entry) []*reservation {
	var idle []*reservation
	for _, group := range b.layout.Groups {
		for _, r := range b.free[group] {
			if slices.ContainsFunc(r.Addresses, entry.Has) {
				idle = append(idle, r)
			}
		}
	}
	return idle
}

// handedOver returns the free slots to give up because VMs in other failure domains wait for their addresses.
func (b *Book) handedOver(demand Demand) []*reservation {
	var given []*reservation
	for _, group := range b.layout.Groups {
		if !demand.starves(group) || len(b.free[group]) > 0 || !b.hasFreeAddresses(group) {
			continue
		}
		for _, entry := range group.Entries {
			idle := b.idleWith(entry)
			if len(idle) < b.count(entry).free {
				continue
			}
			idle = slices.DeleteFunc(idle, func(r *reservation) bool { return demand.starves(b.groupFor(r)) })
			given = append(given, idle[:min(len(idle), demand.Missing)]...)
		}
	}
	return given
}

// hasFreeAddresses counts those in the free slots of other groups too.
func (b *Book) hasFreeAddresses(group *addresses.Group) bool {
	return !slices.ContainsFunc(group.Entries, func(entry *addresses.Entry) bool { return b.count(entry).free <= len(b.free[group]) })
}

// roomInISO is how many more adapters the ISO holds.
func (b *Book) roomInISO() int {
	room := adaptersHeld(b.world.InfraEnv) - b.othersInISO
	for _, r := range b.own {
		room -= len(r.config.Spec.Interfaces)
	}
	return room
}

// ReasonISOFull says that the ISO holds no more NMStateConfigs.
const ReasonISOFull = "TooManySlots"

// checkRoom refuses a spec that asks for more slots than the ISO holds, so that it does not take all that is left.
func (b *Book) checkRoom() error {
	if b.world.InfraEnv == nil {
		return nil
	}
	adapters := 0
	for _, group := range b.layout.Groups {
		if _, inSpec := b.target(group, Demand{}); inSpec {
			adapters += b.lacking(group, Demand{}) * group.Adapters()
		}
	}
	if adapters == 0 || adapters <= b.roomInISO() {
		return nil
	}
	return problem.Config(ReasonISOFull, "the pool asks for slots for %d more adapters, but the InfraEnv's ISO has room for %d of its %d; "+
		"lower spec.scaling.maxSize or count, or use another InfraEnv or a minimal ISO", adapters, max(0, b.roomInISO()), adaptersHeld(b.world.InfraEnv))
}

// newSlots makes the slots that are lacking. The groups take turns, so that one does not use up an entry that they
// share. While VMs wait, only their groups get any.
func (b *Book) newSlots(demand Demand) ([]addresses.Slot, error) {
	lacking := map[*addresses.Group]int{}
	for _, group := range b.layout.Groups {
		if demand.Missing == 0 || demand.starves(group) {
			lacking[group] = b.lacking(group, demand)
		}
	}
	supply := newSupply(b)
	defer supply.close()
	room := b.roomInISO()
	var made []addresses.Slot
	for progress := true; progress && len(made) < mostAtOnce; {
		progress = false
		for _, group := range b.layout.Groups {
			if lacking[group] == 0 || room < group.Adapters() {
				continue
			}
			slot, found := supply.nextSlot(group)
			if !found {
				lacking[group] = 0
				continue
			}
			if err := slot.Validate(); err != nil {
				return nil, problem.Config(addresses.ReasonInvalid, "spec.staticAddresses: %w", err)
			}
			made = append(made, slot)
			lacking[group]--
			room -= group.Adapters()
			progress = true
		}
	}
	return made, nil
}

// supply hands out the addresses that nothing on the hub has, the lowest first.
type supply struct {
	*Book
	next  map[*addresses.Entry]func() (addresses.Address, bool)
	stops []func()
	given sets.Set[netip.Addr]
}

func newSupply(b *Book) *supply {
	s := &supply{Book: b, next: map[*addresses.Entry]func() (addresses.Address, bool){}, given: sets.New[netip.Addr]()}
	for _, entry := range b.layout.Entries {
		next, stop := iter.Pull(entry.All())
		s.next[entry] = next
		s.stops = append(s.stops, stop)
	}
	return s
}

func (s *supply) close() {
	for _, stop := range s.stops {
		stop()
	}
}

func (s *supply) nextSlot(group *addresses.Group) (addresses.Slot, bool) {
	var chosen []addresses.Address
	for _, entry := range group.Entries {
		address, found := s.next[entry]()
		for found && !s.isUnused(address) {
			address, found = s.next[entry]()
		}
		if !found {
			return addresses.Slot{}, false
		}
		s.given.Insert(address.IP.Addr())
		chosen = append(chosen, address)
	}
	return group.NewSlot(s.owner, chosen), true
}

func (s *supply) isUnused(address addresses.Address) bool {
	ip := address.IP.Addr()
	alone := addresses.Slot{Owner: s.owner, Addresses: []addresses.Address{address}}
	nameOrMACTaken := s.keys.Has(keyOf(alone)) || s.macs.Has(address.MAC())
	return !s.given.Has(ip) && s.usedBy[ip] == nil && len(s.reserving(address)) == 0 && !nameOrMACTaken
}
