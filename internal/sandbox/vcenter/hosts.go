package vcenter

import (
	"cmp"
	"context"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"
)

// The size of every host.
const (
	HostThreads   = 64
	HostMemoryMiB = 512 << 10
)

// DRS is a cluster's automation level.
type DRS string

// The levels. A new cluster is fully automated.
const (
	DRSOff       DRS = ""
	DRSManual    DRS = DRS(types.DrsBehaviorManual)
	DRSAutomated DRS = DRS(types.DrsBehaviorFullyAutomated)
)

// HostState says whether a host can run VMs.
type HostState int

// The states of a host.
const (
	HostActive HostState = iota
	HostInMaintenance
	HostDisconnected
)

// SetDRS changes the automation level of a cluster such as ClusterA.
func (v *VCenter) SetDRS(ctx context.Context, cluster string, level DRS) error {
	config := &types.ClusterDrsConfigInfo{Enabled: new(level != DRSOff), DefaultVmBehavior: types.DrsBehavior(level)}
	return v.reconfigureCluster(ctx, cluster, &types.ClusterConfigSpecEx{DrsConfig: config})
}

func (v *VCenter) reconfigureCluster(ctx context.Context, name string, spec *types.ClusterConfigSpecEx) error {
	cluster, err := v.Finder.ClusterComputeResource(ctx, name)
	if err != nil {
		return err
	}
	return wait(ctx)(cluster.Reconfigure(ctx, spec, true))
}

// Hosts returns the hosts of a cluster such as ClusterA.
func (v *VCenter) Hosts(cluster string) []moRef {
	found := v.registry.FindByName(cluster, v.all("ClusterComputeResource"))
	return v.describeCluster(found.Reference()).hosts
}

// SetHostState puts a host into maintenance, disconnects it, or brings it back. Its VMs stay as they are.
func (v *VCenter) SetHostState(host moRef, state HostState) {
	inspect(v, host, func(h *simulator.HostSystem) {
		h.Runtime.InMaintenanceMode = state == HostInMaintenance
		h.Runtime.ConnectionState = types.HostSystemConnectionStateConnected
		if state == HostDisconnected {
			h.Runtime.ConnectionState = types.HostSystemConnectionStateDisconnected
		}
	})
}

// KeepDatastores unmounts all other datastores from the hosts of a cluster.
func (v *VCenter) KeepDatastores(cluster string, names ...string) {
	var kept []moRef
	for _, name := range names {
		kept = append(kept, v.datastore(name))
	}
	for _, host := range v.Hosts(cluster) {
		inspect(v, host, func(h *simulator.HostSystem) { h.Datastore = slices.Clone(kept) })
	}
}

// cluster is a snapshot of a cluster.
type cluster struct {
	hosts []moRef
	drs   DRS
	// apart has the VMs of each anti-affinity rule that is enabled.
	apart [][]moRef
}

func (v *VCenter) clusterOf(pool moRef) (owner moRef) {
	inspect(v, pool, func(p *simulator.ResourcePool) { owner = p.Owner })
	return owner
}

func (v *VCenter) describeCluster(ref moRef) (c cluster) {
	inspect(v, ref, func(source *simulator.ClusterComputeResource) {
		c.hosts = slices.Clone(source.Host)
		config := source.ConfigurationEx.(*types.ClusterConfigInfoEx)
		if ptr.Deref(config.DrsConfig.Enabled, false) {
			c.drs = cmp.Or(DRS(config.DrsConfig.DefaultVmBehavior), DRSAutomated)
		}
		for _, rule := range config.Rule {
			apart, ok := rule.(*types.ClusterAntiAffinityRuleSpec)
			if ok && ptr.Deref(apart.Enabled, false) {
				c.apart = append(c.apart, slices.Clone(apart.Vm))
			}
		}
	})
	return c
}

// hostFault returns why a host cannot take a VM whose files are on these datastores, or nil.
func (v *VCenter) hostFault(host moRef, datastores ...moRef) (fault types.BaseMethodFault) {
	exists := inspect(v, host, func(h *simulator.HostSystem) {
		unmounted := func(ds moRef) bool { return !slices.Contains(h.Datastore, ds) }
		switch {
		case h.Runtime.ConnectionState != types.HostSystemConnectionStateConnected:
			fault = &types.HostNotConnected{}
		case h.Runtime.InMaintenanceMode:
			fault = &types.InvalidState{}
		case slices.ContainsFunc(datastores, unmounted):
			fault = &types.InvalidDatastore{}
		}
	})
	if !exists {
		return &types.ManagedObjectNotFound{Obj: host}
	}
	return fault
}

func (v *VCenter) fitHosts(c cluster, datastores ...moRef) []moRef {
	return slices.DeleteFunc(slices.Clone(c.hosts), func(host moRef) bool { return v.hostFault(host, datastores...) != nil })
}

// placeNew gives a create call its host. Only DRS chooses one for the product; the simulator would take any at random.
func (c *call) placeNew(req *types.CreateVM_Task) types.BaseMethodFault {
	v := c.vcenter
	home := v.datastoreOf(req.Config.Files.VmPathName)
	target := v.describeCluster(v.clusterOf(req.Pool))
	if req.Host != nil {
		if !slices.Contains(target.hosts, *req.Host) {
			return &types.InvalidArgument{InvalidProperty: "host"}
		}
		return v.hostFault(*req.Host, home)
	}
	if target.drs == DRSOff && c.byProduct {
		return &types.InvalidArgument{InvalidProperty: "host"}
	}
	if len(v.fitHosts(target)) == 0 {
		return &types.NoActiveHostInCluster{}
	}
	// Manual DRS places nothing, so the VM may land on a host that cannot start it.
	if target.drs == DRSManual {
		req.Host = &target.hosts[0]
		return nil
	}
	fit := v.fitHosts(target, home)
	if len(fit) == 0 {
		return &types.NoCompatibleHost{}
	}
	req.Host = &fit[0]
	return nil
}

// placeForPowerOn moves a VM to the host that is to run it, or returns why it cannot start.
func (c *call) placeForPowerOn(vm VM, asked *moRef) types.BaseMethodFault {
	v := c.vcenter
	if vm.PoweredOn || vm.pool == nil {
		return nil // The simulator has the right fault for these.
	}
	if vm.MemoryMiB%4 != 0 {
		return &types.MemorySizeNotSupported{MemorySizeMB: vm.MemoryMiB}
	}
	if vm.CPUs > HostThreads {
		return &types.NotEnoughLogicalCpus{}
	}
	target := v.describeCluster(v.clusterOf(*vm.pool))
	fit := v.fitHosts(target, vm.datastores...)
	if target.drs != DRSOff && v.crowded(target, vm.Ref, len(fit)) {
		return &types.RuleViolation{Rule: &types.ClusterAntiAffinityRuleSpec{}}
	}
	host := ptr.Deref(asked, vm.Host)
	if asked == nil && target.drs == DRSAutomated && len(fit) > 0 {
		fit = slices.DeleteFunc(fit, func(host moRef) bool { return v.lacksCards(vm, host) })
		if len(fit) == 0 {
			return &types.NoCompatibleHost{}
		}
		if !slices.Contains(fit, host) {
			host = fit[0]
		}
	}
	fault := cmp.Or(v.hostFault(host, vm.datastores...), v.passthroughFault(vm, host))
	if fault != nil {
		return fault
	}
	if host != vm.Host {
		v.alone(func() { c.moveToHost(vm, host) })
	}
	return nil
}

// moveToHost registers the call's VM on another host.
func (c *call) moveToHost(vm VM, host moRef) {
	c.update(types.PropertyChange{Name: "runtime.host", Val: &host}, types.PropertyChange{Name: "summary.runtime.host", Val: &host})
	inspect(c.vcenter, host, func(h *simulator.HostSystem) { h.Vm = append(slices.Clone(h.Vm), vm.Ref) })
	inspect(c.vcenter, vm.Host, func(h *simulator.HostSystem) {
		h.Vm = slices.DeleteFunc(slices.Clone(h.Vm), func(other moRef) bool { return other == vm.Ref })
	})
}

// crowded reports whether a rule keeps the VM apart from running VMs on every host.
func (v *VCenter) crowded(c cluster, vm moRef, hosts int) bool {
	for _, members := range c.apart {
		if !slices.Contains(members, vm) {
			continue
		}
		running := 0
		for _, member := range members {
			other, _ := v.describe(member)
			if other.PoweredOn {
				running++
			}
		}
		if running > 0 && running >= hosts {
			return true
		}
	}
	return false
}

// OfferGuestFrom makes vCenter know a guest ID only from a hardware version on. The simulator knows every one in all.
func (v *VCenter) OfferGuestFrom(guestID string, version types.HardwareVersion) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.guestsFrom[guestID] = version
}

func (v *VCenter) offersGuest(guestID, version string) bool {
	parsed, err := types.ParseHardwareVersion(version)
	v.mu.Lock()
	defer v.mu.Unlock()
	return err != nil || parsed >= v.guestsFrom[guestID]
}

func (c *call) QueryConfigOptionEx(req *types.QueryConfigOptionEx) soap.HasFault {
	spec := ptr.Deref(req.Spec, types.EnvironmentBrowserConfigOptionQuerySpec{})
	var offered, asked []types.GuestOsDescriptor
	for _, guest := range simulator.GuestID {
		id := string(guest)
		if !c.vcenter.offersGuest(id, spec.Key) {
			continue
		}
		offered = append(offered, types.GuestOsDescriptor{Id: id})
		if slices.Contains(spec.GuestId, id) {
			asked = append(asked, types.GuestOsDescriptor{Id: id})
		}
	}
	// vCenter answers a filter that matches nothing with the whole list.
	if len(asked) == 0 {
		asked = offered
	}
	option := &types.VirtualMachineConfigOption{Version: spec.Key, GuestOSDescriptor: asked}
	return &methods.QueryConfigOptionExBody{Res: &types.QueryConfigOptionExResponse{Returnval: option}}
}
