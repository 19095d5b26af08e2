package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/internal/hub"
)

// DeviceSupply is what one cluster has of PCI devices.
type DeviceSupply struct {
	Cluster string
	Devices []DeviceCount
	// VMs is how many more of the pool's VMs find their devices free.
	VMs int
	// vmsAfterTrade is the same, once the VM that is to go has given up its own.
	vmsAfterTrade int
}

// DeviceCount is one type of card, or one vGPU profile. The profiles of a GPU draw on the same memory.
type DeviceCount struct {
	Name        string
	Free, Total int
}

// DeviceSupplies has an entry for each cluster of a pool that has PCI devices. For any other pool it makes no call.
func (in *Inspection) DeviceSupplies(ctx context.Context) ([]DeviceSupply, error) {
	return in.deviceSupplies(ctx, "")
}

// deviceSupplies also tells what would be free without the VM that has the instance UUID leaver.
func (in *Inspection) deviceSupplies(ctx context.Context, leaver string) ([]DeviceSupply, error) {
	var supplies []DeviceSupply
	seen := map[moRef]bool{}
	for _, p := range in.placements {
		if p.offers == nil || seen[p.compute.ref] {
			continue
		}
		seen[p.compute.ref] = true
		use, err := in.session.readDeviceUse(ctx, p.compute.ref, p.offers)
		if err != nil {
			return nil, err
		}
		supply := DeviceSupply{Cluster: p.compute.String(), Devices: use.counts(p.compute)}
		afterTrade := use.without(leaver)
		for _, host := range p.compute.hosts() {
			if in.usesHost(host) {
				supply.VMs += use.stockOf(host.ref, use.stopped).room(p.needs)
				supply.vmsAfterTrade += afterTrade.stockOf(host.ref, afterTrade.stopped).room(p.needs)
			}
		}
		supplies = append(supplies, supply)
	}
	return supplies, nil
}

// usesHost reports whether any failure domain can put a VM on a host now.
func (in *Inspection) usesHost(host *node) bool {
	return slices.ContainsFunc(in.placements, func(p *Placement) bool { return slices.Contains(p.hosts, host) })
}

// counts takes the devices of a host in maintenance for not free.
func (u *deviceUse) counts(compute *node) []DeviceCount {
	var counts []DeviceCount
	for _, kind := range u.offers.kinds() {
		count := DeviceCount{Name: kind.name, Total: u.offers.total(kind)}
		for _, host := range compute.hosts() {
			if host.host.active() {
				count.Free += u.stockOf(host.ref, u.stopped).room(kind.one)
			}
		}
		counts = append(counts, count)
	}
	return counts
}

// deviceKind is a type of card or a vGPU profile.
type deviceKind struct {
	name string
	// one are the needs of a VM with one such device.
	one []deviceNeed
}

// kinds are sorted by name.
func (o deviceOffers) kinds() []deviceKind {
	kinds := map[string]deviceKind{}
	for _, offer := range o {
		for _, c := range offer.cards {
			need := deviceNeed{allowed: []hub.PCIID{c.id}}
			kinds[need.String()] = deviceKind{name: fmt.Sprintf("%v (%s)", c.id, cmp.Or(c.name, "unnamed")), one: []deviceNeed{need}}
		}
		for profile := range offer.profiles {
			need := deviceNeed{profile: profile}
			kinds[need.String()] = deviceKind{name: need.String(), one: []deviceNeed{need}}
		}
	}
	return slices.SortedFunc(maps.Values(kinds), func(a, b deviceKind) int { return strings.Compare(a.name, b.name) })
}

func (o deviceOffers) total(kind deviceKind) int {
	total := 0
	for host := range o {
		total += o.unused(host).room(kind.one)
	}
	return total
}

// describe says how many of each kind the best host has, which is the most that one VM can get.
func (o deviceOffers) describe() string {
	var parts []string
	for _, kind := range o.kinds() {
		most := 0
		for host := range o {
			most = max(most, o.unused(host).room(kind.one))
		}
		parts = append(parts, fmt.Sprintf("%s with up to %d on a host", kind.name, most))
	}
	return cmp.Or(strings.Join(parts, ", "), "no PCI device and no vGPU profile")
}
