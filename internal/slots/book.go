package slots

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/addresses"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
)

// Book is a ledger with the pool's records entered, which tells the free slots from the others.
type Book struct {
	*Ledger
	// users parallels the members.
	users []*user
	// usedBy has the user of each address that a record names.
	usedBy map[netip.Addr]*user
	// free are the slots that fit the layout and that nothing holds or names. ready are those of them in the active ISO.
	free, ready map[*addresses.Group][]*reservation
	proven      sets.Set[string]
}

// user is a record and its slot.
type user struct {
	*hub.Member
	// slot is the one that the record names, or is to name if reassigned is set.
	slot       *addresses.Slot
	reassigned bool
	unmade     bool
	// group is nil in a failure domain that uses DHCP.
	group *addresses.Group
}

// Open enters the pool's records, and finds a slot for each that has no VM yet and no slot that will do.
func (l *Ledger) Open(members []*hub.Member) *Book {
	b := &Book{
		Ledger: l,
		usedBy: map[netip.Addr]*user{},
		free:   map[*addresses.Group][]*reservation{},
		ready:  map[*addresses.Group][]*reservation{},
		proven: sets.New(strings.Fields(l.world.Pool.Status.ISO.Slots)...),
	}
	for _, member := range members {
		b.users = append(b.users, b.newUser(member))
	}
	// VMs that exist come first, because they cannot give way.
	for _, u := range b.users {
		if !u.unmade || !l.settled {
			b.enter(u)
		}
	}
	if !l.settled {
		return b
	}
	for _, u := range b.users {
		if u.unmade && u.slot != nil && !b.mayKeep(u) {
			u.slot = nil
			u.reassigned = true
		}
		b.enter(u)
	}
	b.findFree()
	for _, u := range b.users {
		if u.lacksSlot() && len(b.ready[u.group]) > 0 {
			u.slot = b.draw(u.group)
			u.reassigned = true
			b.enter(u)
		}
	}
	return b
}

func (b *Book) newUser(member *hub.Member) *user {
	domain := b.world.DomainOf(member)
	return &user{Member: member, slot: observe.SlotOf(member), unmade: b.world.Unmade(member), group: b.layout.GroupOf(domain)}
}

func (u *user) lacksSlot() bool {
	wanted := u.DeletionTimestamp == nil && !plan.GivenUp(u.Status.VM.Phase)
	return u.unmade && wanted && u.group != nil && u.slot == nil
}

func (b *Book) enter(u *user) {
	texts := u.Status.Record.Addresses
	if u.slot != nil {
		texts = u.slot.IPs()
	}
	for _, text := range texts {
		address, err := netip.ParsePrefix(text)
		if err == nil {
			b.usedBy[address.Addr()] = u
		}
	}
}

// userOf returns a record that names one of a slot's addresses, or nil.
func (b *Book) userOf(slot addresses.Slot) *user {
	for _, address := range slot.Addresses {
		u := b.usedBy[address.IP.Addr()]
		if u != nil {
			return u
		}
	}
	return nil
}

// mayKeep reports whether a VM could still be made with the slot that its record names.
func (b *Book) mayKeep(u *user) bool {
	r := b.find(*u.slot)
	if r == nil || u.group == nil || b.groupFor(r) != u.group {
		return false
	}
	return (r.holder == nil || r.holder.isOf(u.Member)) && b.userOf(r.Slot) == nil && b.proven.Has(r.Key())
}

func (b *Book) findFree() {
	for _, r := range b.own {
		if r.holder != nil || b.userOf(r.Slot) != nil {
			continue
		}
		group := b.groupFor(r)
		if group == nil {
			continue
		}
		b.free[group] = append(b.free[group], r)
		if b.proven.Has(r.Key()) {
			b.ready[group] = append(b.ready[group], r)
		}
	}
}

func (b *Book) draw(group *addresses.Group) *addresses.Slot {
	drawn := b.ready[group][0]
	b.ready[group] = b.ready[group][1:]
	b.free[group] = slices.DeleteFunc(b.free[group], func(r *reservation) bool { return r == drawn })
	return &drawn.Slot
}

// Draw takes a ready slot out of the book, for a new record in a failure domain. It returns nil if there is none.
func (b *Book) Draw(domain string) *addresses.Slot {
	group := b.layout.GroupOf(domain)
	if len(b.ready[group]) == 0 {
		return nil
	}
	return b.draw(group)
}

// FreeSlot returns the last of a failure domain's free slots, which the pool would use last, or nil. It need not be in an ISO yet.
func (b *Book) FreeSlot(domain string) *addresses.Slot {
	free := b.free[b.layout.GroupOf(domain)]
	if len(free) == 0 {
		return nil
	}
	return &free[len(free)-1].Slot
}

// NeedsSlot reports whether a VM in a failure domain needs one.
func (l *Ledger) NeedsSlot(domain string) bool { return l.layout.GroupOf(domain) != nil }

// AwaitsISO reports whether some free slots are not in the active ISO.
func (b *Book) AwaitsISO() bool { return slices.ContainsFunc(b.layout.Groups, b.awaitsISO) }

func (b *Book) awaitsISO(group *addresses.Group) bool {
	return len(b.ready[group]) < len(b.free[group])
}

// Addressing judges the VM of one of the members that the book was opened with.
func (b *Book) Addressing(i int) plan.Addressing {
	u := b.users[i]
	if !b.settled {
		return plan.Addressing{}
	}
	// A hand-made record may be meant to adopt a VM, which takes no slot.
	untried := u.Annotations[v1alpha1.AnnotationManual] != "" && u.Status.Progress.ProvisionFailure.Reason == ""
	judged := plan.Addressing{AwaitsSlot: u.lacksSlot() && !untried}
	record := &u.Status.Record
	switch {
	case u.unmade:
	case u.slot != nil:
		judged.Changed = u.group == nil || !u.group.Describes(*u.slot)
		judged.Reusable = slices.ContainsFunc(b.layout.Groups, func(group *addresses.Group) bool { return group.CanRemake(*u.slot) })
	default:
		// Only a creation records the ISO. Nothing is known of the addresses of a VM that was adopted.
		judged.Changed = u.group != nil && record.Slot == "" && record.ISOPath != ""
	}
	return judged
}
