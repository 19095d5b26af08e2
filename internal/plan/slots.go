package plan

import (
	"math"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// ReasonNoAddress says that a VM cannot be made with the slot that it was given, or has none.
const ReasonNoAddress = "AddressUnavailable"

// Slots is the supply of static addresses. Its zero value is that of a pool on DHCP.
type Slots struct {
	// StockOf has an index into Stocks for each failure domain whose VMs need a slot.
	StockOf map[string]int
	Stocks  []Stock
}

// Stock is the slots that some failure domains share.
type Stock struct {
	// Ready counts those that a new VM can take.
	Ready int
	// Shortage says why there are no more. Its reason is ReasonProvisioning if more are on their way.
	Shortage Finding
}

// Addressing is how a VM stands with the pool's static addresses.
type Addressing struct {
	// AwaitsSlot says that the VM cannot be made yet.
	AwaitsSlot bool
	// Changed says that a new VM would get another subnet, gateway or DNS, or that only one of the two uses DHCP.
	Changed bool
	// Reusable says that this VM's addresses are all that a new one needs, once it is gone.
	Reusable bool
}

// withAddress returns the domains in which a new VM uses DHCP or finds a slot.
func (s Slots) withAddress(domains []string) []string {
	return slices.DeleteFunc(slices.Clone(domains), func(domain string) bool {
		stock, static := s.StockOf[domain]
		return static && s.Stocks[stock].Ready == 0
	})
}

// readyIn is for how many new VMs the domains have an address.
func (s Slots) readyIn(domains []string) int {
	readyOf := map[int]int{}
	for _, domain := range domains {
		stock, static := s.StockOf[domain]
		if !static {
			return math.MaxInt
		}
		readyOf[stock] = s.Stocks[stock].Ready
	}
	total := 0
	for _, ready := range readyOf {
		total += ready
	}
	return total
}

// less returns the supply after one more VM in a domain.
func (s Slots) less(domain string) Slots {
	stock, static := s.StockOf[domain]
	if static {
		s.Stocks = slices.Clone(s.Stocks)
		s.Stocks[stock].Ready--
	}
	return s
}

// shortageIn says why none of the domains has another slot. It is enough that one of them soon will.
func (s Slots) shortageIn(domains []string) Finding {
	var shortage Finding
	for _, domain := range domains {
		stock, static := s.StockOf[domain]
		if static && (shortage.Reason == "" || s.Stocks[stock].Shortage.Reason == ReasonProvisioning) {
			shortage = s.Stocks[stock].Shortage
		}
	}
	return shortage
}

// exhaustedIn reports whether a new VM in one of the domains can get an address only from one that goes.
func (s Slots) exhaustedIn(domains []string) bool {
	return len(domains) > 0 && s.readyIn(domains) == 0 && s.shortageIn(domains).Reason != ReasonProvisioning
}

// shared reports whether a slot of one domain is of use in one of the others. A domain that has left the spec has no
// stock of its own any more, so its slots count wherever they fit.
func (s Slots) shared(domain string, others []string) bool {
	stock, known := s.StockOf[domain]
	return !known || slices.ContainsFunc(others, func(other string) bool { return s.StockOf[other] == stock })
}

// SlotDemand is the VMs that would be made if they had static addresses.
type SlotDemand struct {
	Missing int
	// Domains are those in which they could be made.
	Domains []string
}

func (d *SlotDemand) add(missing int, domains ...string) {
	d.Missing += missing
	d.Domains = append(d.Domains, domains...)
}

// holdBackUnaddressed keeps the records that have no slot from being provisioned, and says why.
func (p *planner) holdBackUnaddressed() {
	for _, i := range p.vmsWhere(func(vm *VM, state State) bool { return vm.Addressing.AwaitsSlot && state.Unbound() }) {
		if p.Policy.Frozen() || slices.Contains(p.heldBack, i) {
			continue
		}
		domain := p.VMs[i].Domain
		p.heldBack = append(p.heldBack, i)
		p.out.SlotDemand.add(1, domain)
		shortage := p.Slots.shortageIn([]string{domain})
		if shortage.Reason != ReasonProvisioning {
			p.out.States[i] = alarm(v1alpha1.PhaseProvisioning, shortage)
		}
	}
}

func (p *planner) outOfSlots() bool { return p.Slots.exhaustedIn(p.openDomains()) }

// reclaimSlots gives up outdated VMs whose addresses their replacements need. atRest says that no Machine waits and
// no VM comes or goes.
func (p *planner) reclaimSlots(atRest bool) {
	if !p.mayCreate() || !p.outOfSlots() {
		return
	}
	makesRoom := func(vm *VM, state State) bool { return p.stale(vm, state) && p.makesRoom(vm) }
	// The change may well be the remedy for a wrong gateway, behind which these would wait for their timeout.
	silent := p.vmsWhere(func(vm *VM, state State) bool {
		return makesRoom(vm, state) && vm.Addressing.Changed && vm.Agent == nil
	})
	p.release(silent, len(silent))
	if atRest && p.leaving() == 0 {
		p.release(p.vmsWhere(makesRoom), 1-p.undecided)
	}
}
