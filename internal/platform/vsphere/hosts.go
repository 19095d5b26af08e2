package vsphere

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

const (
	reasonNoUsableHost = "NoUsableHost"
	// drsAge is how long a cluster's automation level is remembered.
	drsAge = 5 * time.Minute
)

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

func (inv *Inventory) anyHostHas(network *node) bool {
	for _, n := range inv.nodes {
		if slices.Contains(n.networks, network.ref) {
			return true
		}
	}
	return false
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
		why := p.unfit(host)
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

func (p *Placement) memory() int64 { return int64(p.spec.Template.MemoryMiB) * mib }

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

// unfit says why a host cannot run the VM, or nothing.
func (p *Placement) unfit(host *node) string {
	switch {
	case host.host.disconnected:
		return "is disconnected"
	case host.host.inMaintenance:
		return "is in maintenance"
	case !p.fitsOn(host):
		return "is too small"
	}
	for _, needed := range append([]*node{p.isoStore}, p.networkNodes...) {
		// What no host of the cluster has is reported under its own field, or left to vCenter.
		if needed != nil && !host.has(needed.ref) && p.compute.reaches(needed) {
			return "does not reach " + needed.shortName()
		}
	}
	return ""
}

// drsPlaces reports whether DRS chooses the host of a VM that starts in the compute resource.
func (s *Session) drsPlaces(ctx context.Context, compute moRef) (bool, error) {
	if compute.Type != clusterType {
		return false, nil
	}
	return s.automated.get(compute, drsAge, func() (bool, error) {
		config, err := s.clusterConfig(ctx, compute)
		if err != nil {
			return false, s.explain("reading the cluster's DRS settings", err)
		}
		drs := config.DrsConfig
		return ptr.Deref(drs.Enabled, false) && drs.DefaultVmBehavior != types.DrsBehaviorManual, nil
	})
}

func (s *Session) clusterConfig(ctx context.Context, ref moRef) (*types.ClusterConfigInfoEx, error) {
	cluster, err := readOne[mo.ClusterComputeResource](ctx, s, ref, "configurationEx")
	if err != nil {
		return nil, err
	}
	config, ok := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx)
	if !ok {
		return nil, problem.Config(reasonNoPermission, "the account cannot read the settings of the cluster %s; grant it read-only access", s.nameOf(ref))
	}
	return config, nil
}

// otherHost returns a host that can start a VM which its own could not, or nil if DRS sees to that or there is none.
func (s *Session) otherHost(ctx context.Context, id string) (*node, error) {
	vm, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), "runtime.host", "datastore", "network")
	if err != nil || vm.Runtime.Host == nil {
		return nil, err
	}
	inv, err := s.Inventory(ctx, doubtAge)
	if err != nil {
		return nil, err
	}
	current := inv.nodes[*vm.Runtime.Host]
	if current == nil || current.parent == nil {
		return nil, nil
	}
	automated, err := s.drsPlaces(ctx, current.parent.ref)
	if err != nil {
		return nil, err
	}
	needed := filter(slices.Concat(vm.Datastore, vm.Network), current.has)
	others := filter(current.parent.hosts(), func(host *node) bool {
		lacks := func(ref moRef) bool { return !host.has(ref) }
		return host != current && host.host.active() && !slices.ContainsFunc(needed, lacks)
	})
	switch {
	case len(others) == 0 && !current.host.active():
		return nil, problem.Transient(platform.ReasonNoCapacity, "the VM's host %v is in maintenance or disconnected, and no other can run it; bring a host back", current)
	case len(others) == 0 || automated:
		return nil, nil
	}
	return slices.MaxFunc(others, byFreeMemory), nil
}
