package openstack

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

var oldServer = platform.Trade{Freed: v1alpha1.VMSize{CPUs: 8, MemoryMiB: 16384, DiskBytes: 120 << 30}, Disks: 1}

// withRoom returns a quota set that has so much left of each limit.
func withRoom(room map[string]int) volumeUsage {
	found := volumeUsage{Entries: map[string]json.RawMessage{}}
	for name, left := range room {
		found.Entries[name] = fmt.Appendf(nil, `{"limit": 1000, "in_use": %d}`, 1000-left)
	}
	return found
}

func TestAServerThatGoesFreesItsOwnSizeAndNotThatOfTheNewOne(t *testing.T) {
	for limit, gives := range map[Limit]int64{
		{Name: "cores", PerServer: 64}:    8,
		{Name: "ram", PerServer: 65536}:   16384,
		{Name: "instances", PerServer: 1}: 1,
	} {
		assert.Equal(t, gives, freedOf(limit, oldServer), limit.Name)
	}

	spec := &v1alpha1.OpenStackAgentPoolSpec{Template: v1alpha1.OpenStackTemplateSpec{
		DiskGiB: 190, VolumeType: "a", AdditionalDisks: []v1alpha1.AdditionalDisk{{SizeGiB: 10}}, DiscoveryVolumeMinGiB: 2, DiscoveryVolumeType: "iso",
	}}
	for name, least := range map[string]int{"gigabytes": 80, "gigabytes_a": 80, "gigabytes_iso": 0, "volumes": 1, "volumes_a": 1, "volumes_iso": 0} {
		assert.NoError(t, withRoom(map[string]int{name: least}).shortage(spec, oldServer, 0), name)
		assert.ErrorContains(t, withRoom(map[string]int{name: least - 1}).shortage(spec, oldServer, 0), "quota of "+name+" (")
	}
}

func TestAServerThatGoesMakesRoomOnlyInItsOwnVolumeType(t *testing.T) {
	const active, draining = v1alpha1.DomainActive, v1alpha1.DomainDraining
	for name, c := range map[string]struct {
		east, west v1alpha1.DomainState
		leaves     string
		// lacks is the type that is complained of. Both are used up.
		lacks string
	}{
		"from a draining zone of another type": {east: draining, west: active, leaves: "east", lacks: "b"},
		"from a draining zone of that type":    {east: draining, west: active, leaves: "south"},
		"from the active zone":                 {east: draining, west: active, leaves: "west"},
		"from before the zones":                {east: draining, west: active, leaves: ""},
		"from a zone that is gone":             {east: draining, west: active, leaves: "north", lacks: "b"},
		"from one of two active zones":         {east: active, west: active, leaves: "west"},
		"from neither of two active zones":     {east: active, west: active, leaves: "north", lacks: "a"},
		"with no active zone":                  {east: draining, west: draining, leaves: "east"},
	} {
		spec := &v1alpha1.OpenStackAgentPoolSpec{Template: v1alpha1.OpenStackTemplateSpec{DiskGiB: 120, VolumeType: "b"}}
		spec.OpenStack.FailureDomains = []v1alpha1.OpenStackFailureDomain{
			{Name: "east", State: c.east, VolumeType: "a"}, {Name: "west", State: c.west}, {Name: "south", State: draining},
		}
		old := oldServer
		old.Domain = c.leaves
		for _, limit := range []string{"gigabytes_", "volumes_"} {
			err := withRoom(map[string]int{limit + "a": 0, limit + "b": 0}).shortage(spec, old, 0)
			if c.lacks == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, "quota of "+limit+c.lacks, name)
			}
		}
	}
}
