package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Hash is a short digest of text.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// TemplateHash identifies the hardware and placement of a VM in a failure domain. It is stored, and a
// different value replaces VMs: so unset fields are left out, and the keys below never change.
func TemplateHash(spec *v1alpha1.VsphereAgentPoolSpec, domain v1alpha1.FailureDomain) string {
	var text strings.Builder
	add := func(key, value string) {
		if value = strings.TrimSpace(value); value != "" && value != "0" && value != "false" {
			fmt.Fprintf(&text, "%s=%q\n", key, value)
		}
	}
	place, size := &spec.VSphere, &spec.Template
	if domain.Datastore == "" && domain.DatastoreCluster == "" {
		domain.Datastore, domain.DatastoreCluster = place.Datastore, place.DatastoreCluster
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
	return Hash(text.String())
}
