package hub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
)

// vsphereTemplateHash identifies the hardware and placement of a VM in a failure domain. The hash is stored, and
// a different value replaces VMs. So unset fields are left out, and the keys below never change.
func vsphereTemplateHash(spec *v1alpha1.VsphereAgentPoolSpec, domain v1alpha1.FailureDomain) string {
	var text strings.Builder
	add := func(key, value string) {
		value = strings.TrimSpace(value)
		if value != "" && value != "0" && value != "false" {
			fmt.Fprintf(&text, "%s=%q\n", key, value)
		}
	}
	place := &spec.VSphere
	size := &spec.Template
	if domain.Datastore == "" && domain.DatastoreCluster == "" {
		domain.Datastore = place.Datastore
		domain.DatastoreCluster = place.DatastoreCluster
	}
	add("datacenter", place.Datacenter)
	add("folder", cmp.Or(place.Folder, spec.HostedClusterRef.Name))
	add("resourcePool", cmp.Or(domain.ResourcePool, place.ResourcePool))
	add("datastore", domain.Datastore)
	add("datastoreCluster", domain.DatastoreCluster)
	add("storagePolicy", cmp.Or(domain.StoragePolicy, place.StoragePolicy))
	add("network", cmp.Or(domain.Network, place.Network))
	add("guestID", place.GuestID)
	add("scsiType", strings.ToLower(place.SCSIType))
	add("firmware", place.Firmware)
	add("adapterType", strings.ToLower(place.NetworkAdapterType))
	add("eagerlyScrub", fmt.Sprint(place.DiskEagerlyScrub))
	add("cpus", fmt.Sprint(size.NumCPUs))
	add("coresPerSocket", fmt.Sprint(size.CoresPerSocket))
	add("memory", fmt.Sprint(size.MemoryMiB))
	add("disk", fmt.Sprint(size.DiskGiB))
	add("cloneFrom", size.CloneFrom)
	add("hardwareVersion", strings.TrimPrefix(strings.ToLower(strings.TrimSpace(size.HardwareVersion)), "vmx-"))
	for _, disk := range size.AdditionalDisks {
		add("additionalDisk", fmt.Sprint(disk.SizeGiB))
	}
	for _, nic := range size.AdditionalNetworks {
		add("additionalNetwork", strings.TrimSpace(nic.Network)+" "+strings.ToLower(nic.AdapterType))
	}
	for _, key := range slices.Sorted(maps.Keys(size.ExtraConfig)) {
		add("extraConfig", key+"="+size.ExtraConfig[key])
	}
	return digest.Short(text.String())
}
