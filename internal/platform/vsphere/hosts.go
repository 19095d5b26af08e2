package vsphere

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

const reasonNoUsableHost = "NoUsableHost"

// hostState is what decides whether a host can run a VM. A host that vCenter cannot reach may show no size.
type hostState struct {
	disconnected, inMaintenance bool
	threads                     int32
	memory, memoryUsed          int64
}

func (h *hostState) set(p types.DynamicProperty) {
	switch p.Name {
	case "runtime.connectionState":
		h.disconnected = p.Val != types.HostSystemConnectionStateConnected
	case "runtime.inMaintenanceMode":
		h.inMaintenance = p.Val == true
	case "summary.hardware.numCpuThreads":
		threads, _ := p.Val.(int16)
		h.threads = int32(threads)
	case "summary.hardware.memorySize":
		h.memory, _ = p.Val.(int64)
	case "summary.quickStats.overallMemoryUsage":
		usedMiB, _ := p.Val.(int32)
		h.memoryUsed = int64(usedMiB) * mib
	}
}

func (h *hostState) active() bool { return !h.disconnected && !h.inMaintenance }

// hosts returns the hosts of a compute resource, as far as the account may see them.
func (n *node) hosts() []*node {
	return filter(n.children, func(child *node) bool { return child.ref.Type == "HostSystem" })
}

// has reports whether the host n is connected to a datastore or network.
func (n *node) has(target moRef) bool {
	return slices.Contains(n.datastores, target) || slices.Contains(n.networks, target)
}

// reaches reports whether a host of the compute resource n sees a datastore or network.
// An account that may not see the hosts cannot tell, and vCenter decides later.
func (n *node) reaches(target *node) bool {
	hosts := n.hosts()
	return len(hosts) == 0 || anyHas(hosts, target)
}

func anyHas(hosts []*node, target *node) bool {
	return slices.ContainsFunc(hosts, func(host *node) bool { return host.has(target.ref) })
}

// selectHosts keeps the hosts that can run a VM now. It returns a mistake in the spec, and leaves an outage in p.outage.
func (p *Placement) selectHosts() error {
	all := p.compute.hosts()
	if len(all) == 0 {
		return nil
	}
	if !slices.ContainsFunc(all, p.fitsOn) {
		return p.tooLarge(all)
	}
	var unfit []string
	for _, host := range all {
		why := p.whyUnfit(host)
		if why == "" {
			p.hosts = append(p.hosts, host)
		} else {
			unfit = append(unfit, host.shortName()+" "+why)
		}
	}
	if len(p.hosts) == 0 {
		slices.Sort(unfit)
		p.outage = problem.Config(reasonNoUsableHost, "no host of %v can run a VM: %s; mend that or choose another resourcePool",
			p.compute, problem.List(unfit))
	}
	return nil
}

// fitsOn reports whether a host is large enough for the VM. One that shows no size is taken to be.
func (p *Placement) fitsOn(host *node) bool {
	size := host.host
	return size.threads == 0 || (size.threads >= p.spec.Template.NumCPUs && size.memory >= p.memory())
}

func (p *Placement) tooLarge(hosts []*node) error {
	var sizes []string
	for _, host := range hosts {
		sizes = append(sizes, fmt.Sprintf("%d logical CPUs and %d MiB", host.host.threads, host.host.memory/mib))
	}
	slices.Sort(sizes)
	return problem.Config("VMTooLarge", "spec.template: a VM with %d CPUs and %d MiB is larger than any host of %v, which have %s; "+
		"lower numCPUs or memoryMiB", p.spec.Template.NumCPUs, p.spec.Template.MemoryMiB, p.compute, problem.List(slices.Compact(sizes)))
}

// whyUnfit says why a host cannot run the VM, or nothing.
func (p *Placement) whyUnfit(host *node) string {
	switch {
	case host.host.disconnected:
		return "is disconnected"
	case host.host.inMaintenance:
		return "is in maintenance"
	case !p.fitsOn(host):
		return "is too small"
	}
	for _, needed := range append([]*node{p.isoStore}, p.networks...) {
		// What no host of the cluster has is reported under its own field, or left to vCenter.
		if needed != nil && !host.has(needed.ref) && p.compute.reaches(needed) {
			return "does not reach " + needed.shortName()
		}
	}
	return ""
}

func (n *node) freeMemory() int64 { return n.host.memory - n.host.memoryUsed }

func byFreeMemory(a, b *node) int { return cmp.Compare(a.freeMemory(), b.freeMemory()) }
