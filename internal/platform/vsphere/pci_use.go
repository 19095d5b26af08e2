package vsphere

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// deviceUse is who has the PCI devices of a cluster's hosts.
type deviceUse struct {
	offers deviceOffers
	// readAt is a time before the read began.
	readAt time.Time
	// running are anybody's VMs. stopped are Poolforge's own, which are about to start or must be able to start again.
	running, stopped []deviceHolder
	// hiddenOn has, for each host, the addresses of the GPUs that run a VM which the account cannot read.
	hiddenOn map[moRef][]string
}

// deviceHolder is a VM with PCI devices.
type deviceHolder struct {
	name, instanceUUID string
	host               moRef
	needs              []deviceNeed
}

// stockOf returns what is left of a host's offer after the running VMs and the waiting ones.
func (u *deviceUse) stockOf(host moRef, waiting []deviceHolder) *hostStock {
	stock := u.offers.unused(host)
	for _, vm := range u.running {
		if vm.host == host {
			stock.takeAll(vm.needs)
		}
	}
	for _, address := range u.hiddenOn[host] {
		stock.fill(address)
	}
	for _, vm := range waiting {
		if vm.host == host {
			stock.takeAll(vm.needs)
		}
	}
	return stock
}

// without returns the use as it would be once a VM is gone.
func (u *deviceUse) without(instanceUUID string) *deviceUse {
	if instanceUUID == "" {
		return u
	}
	stays := func(vm deviceHolder) bool { return !strings.EqualFold(vm.instanceUUID, instanceUUID) }
	rest := *u
	rest.running = filter(u.running, stays)
	rest.stopped = filter(u.stopped, stays)
	return &rest
}

// readDeviceUse reads the VMs on the hosts that offer something. Callers share a read only if it began after they asked,
// because a VM that has just gone frees its devices for the one that replaces it.
func (s *Session) readDeviceUse(ctx context.Context, compute moRef, offers deviceOffers) (*deviceUse, error) {
	return s.deviceUse.Get(compute, 0, func() (*deviceUse, error) {
		use := &deviceUse{offers: offers, readAt: time.Now(), hiddenOn: map[moRef][]string{}}
		hosts, vms, err := s.readHostsAndVMs(ctx, offers)
		if err != nil {
			return nil, s.explain("reading which PCI devices are in use", err)
		}
		gpusOfVM := use.noteGPUs(hosts, vms)
		for _, vm := range vms {
			use.noteVM(vm, gpusOfVM[vm.Self])
		}
		return use, nil
	})
}

// readHostsAndVMs leaves out a VM whose devices or host cannot be read.
func (s *Session) readHostsAndVMs(ctx context.Context, offers deviceOffers) ([]mo.HostSystem, map[moRef]mo.VirtualMachine, error) {
	if len(offers) == 0 {
		return nil, nil, nil
	}
	spec := types.PropertyFilterSpec{PropSet: []types.PropertySpec{
		{Type: "HostSystem", PathSet: []string{"config.graphicsInfo"}},
		{Type: vmType, PathSet: []string{"name", "config.instanceUuid", "config.annotation", "config.hardware.device", "runtime.powerState", "runtime.host"}},
	}}
	for host := range offers {
		withItsVMs := objectsListedBy(host, "vm")
		withItsVMs.Skip = new(false)
		spec.ObjectSet = append(spec.ObjectSet, withItsVMs)
	}
	objects, err := s.retrieveVMs(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	var hosts []mo.HostSystem
	vms := map[moRef]mo.VirtualMachine{}
	for _, content := range objects {
		// One VM that the account may not read must not hide the others.
		content.MissingSet = nil
		loaded, err := mo.ObjectContentToType(content)
		if err != nil {
			return nil, nil, err
		}
		switch object := loaded.(type) {
		case mo.HostSystem:
			hosts = append(hosts, object)
		case mo.VirtualMachine:
			if object.Config != nil && object.Runtime.Host != nil {
				vms[content.Obj] = object
			}
		}
	}
	return hosts, vms, nil
}

// noteGPUs notes the GPUs that run a hidden VM, and returns the addresses of each other VM's GPUs.
func (u *deviceUse) noteGPUs(hosts []mo.HostSystem, vms map[moRef]mo.VirtualMachine) map[moRef][]string {
	gpusOfVM := map[moRef][]string{}
	for _, host := range hosts {
		if host.Config == nil {
			continue
		}
		for _, gpu := range host.Config.GraphicsInfo {
			for _, vm := range gpu.Vm {
				_, readable := vms[vm]
				switch {
				case !readable:
					u.hiddenOn[host.Self] = append(u.hiddenOn[host.Self], gpu.PciId)
				case gpu.GraphicsType == string(types.HostGraphicsInfoGraphicsTypeSharedDirect):
					gpusOfVM[vm] = append(gpusOfVM[vm], gpu.PciId)
				}
			}
		}
	}
	return gpusOfVM
}

// noteVM keeps a VM that has devices, if it runs or is Poolforge's. gpus are those that its host lists it on.
func (u *deviceUse) noteVM(vm mo.VirtualMachine, gpus []string) {
	holder := deviceHolder{
		name:         displayed(vm.Name),
		instanceUUID: strings.ToLower(vm.Config.InstanceUuid),
		host:         *vm.Runtime.Host,
		needs:        needsOf(vm.Config.Hardware.Device),
	}
	if len(holder.needs) == 0 {
		return
	}
	if vm.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn {
		assignGPUs(holder.needs, gpus)
		u.running = append(u.running, holder)
		return
	}
	// A copy carries the marker too, but has another instance UUID.
	if strings.EqualFold(parseMarker(vm.Config.Annotation).UID, holder.instanceUUID) {
		u.stopped = append(u.stopped, holder)
	}
}

// assignGPUs gives each vGPU of a running VM the address of one of its GPUs.
func assignGPUs(needs []deviceNeed, gpus []string) {
	shares := 0
	for i := range needs {
		if !needs[i].isCard() && len(gpus) > 0 {
			needs[i].address = gpus[shares%len(gpus)]
			shares++
		}
	}
}

func (u *deviceUse) isRunning(instanceUUID string) bool {
	return slices.ContainsFunc(u.running, func(vm deviceHolder) bool { return vm.instanceUUID == instanceUUID })
}
