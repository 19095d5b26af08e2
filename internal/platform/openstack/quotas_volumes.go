package openstack

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// volumeUsage is Cinder's quota set, or why it has not told.
type volumeUsage struct {
	Entries    map[string]json.RawMessage `json:"quota_set"`
	unreadable error
}

// volumeUsage reads the quota set, because Cinder's limits lack those of each volume type.
func (p *project) volumeUsage(ctx context.Context) volumeUsage {
	var found volumeUsage
	err := closing(p.volume.Get(ctx, p.volume.ServiceURL("os-quota-sets", p.project)+"?usage=true", &found, nil))
	found.unreadable = explain("reading Cinder's quota", err)
	return found
}

// quota has the limits of which a server takes something.
func (u volumeUsage) quota(needs share) Quota {
	quota := Quota{Service: "Cinder", Reason: "Volume" + platform.QuotaSuffix, Unreadable: u.unreadable}
	quota.addUsages(u.Entries, needs)
	return quota
}

// share is what one server takes of each limit, by the limit's name.
type share map[string]int64

// addVolume counts a volume towards its type's limits too, if the name of that is known.
func (s share) addVolume(sizeGiB int64, volumeType string) {
	s["volumes"]++
	s["gigabytes"] += sizeGiB
	if volumeType != "" {
		s["volumes_"+volumeType]++
		s["gigabytes_"+volumeType] += sizeGiB
	}
}

// volumeNeeds is the share of a new server whose disks have that type.
func volumeNeeds(spec *v1alpha1.OpenStackAgentPoolSpec, diskType string, isoBytes int64) share {
	template := &spec.Template
	isoGiB := (isoBytes + 1<<30 - 1) >> 30
	needs := share{}
	needs.addVolume(max(int64(template.DiscoveryVolumeMinGiB), isoGiB), strings.TrimSpace(template.DiscoveryVolumeType))
	needs.addVolume(int64(template.DiskGiB), diskType)
	for _, disk := range template.AdditionalDisks {
		needs.addVolume(int64(disk.SizeGiB), diskType)
	}
	return needs
}

// activeDiskTypes returns each type that a new server's disks can have. There is none if every zone is closed.
func activeDiskTypes(spec *v1alpha1.OpenStackAgentPoolSpec) []string {
	var types []string
	for _, zone := range hub.ActiveZones(spec) {
		types = append(types, zone.VolumeType)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// commonDiskType is the type that all active zones give their disks. It is empty unless they agree.
func commonDiskType(spec *v1alpha1.OpenStackAgentPoolSpec) string {
	types := activeDiskTypes(spec)
	if len(types) != 1 {
		return ""
	}
	return types[0]
}
