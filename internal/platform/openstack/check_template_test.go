package openstack

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// oldServer returns the parts of a server whose root volume has that type.
func oldServer(rootType string) *parts {
	const owner = "old"
	return &parts{owner: owner, ports: []port{{ID: "port"}}, volumes: []volumes.Volume{
		{ID: "root", Name: nameOf(owner, roleRoot), Size: 120, VolumeType: rootType},
		{ID: "discovery", Name: nameOf(owner, v1alpha1.PartDiscoveryVolume), Size: 2, VolumeType: "iso"},
	}}
}

// withRoom returns a quota set that has so much left of each limit.
func withRoom(room map[string]int) volumeUsage {
	found := volumeUsage{Entries: map[string]json.RawMessage{}}
	for name, left := range room {
		found.Entries[name] = fmt.Appendf(nil, `{"limit": 1000, "in_use": %d}`, 1000-left)
	}
	return found
}

func TestAServerThatGoesFreesWhatItHasAndNotWhatTheNewOneNeeds(t *testing.T) {
	trade := platform.Trade{Size: v1alpha1.VMSize{CPUs: 8, MemoryMiB: 16384}}
	assert.Equal(t, share{
		"instances": 1, "cores": 8, "ram": 16384, "port": 1,
		"volumes": 2, "volumes_a": 1, "volumes_iso": 1, "gigabytes": 122, "gigabytes_a": 120, "gigabytes_iso": 2,
	}, oldServer("a").freedBy(trade))

	spec := &v1alpha1.OpenStackAgentPoolSpec{Template: v1alpha1.OpenStackTemplateSpec{
		DiskGiB: 190, VolumeType: "a", AdditionalDisks: []v1alpha1.AdditionalDisk{{SizeGiB: 10}}, DiscoveryVolumeMinGiB: 2, DiscoveryVolumeType: "iso",
	}}
	freed := oldServer("a").freedBy(trade)
	for name, least := range map[string]int{"gigabytes": 80, "gigabytes_a": 80, "gigabytes_iso": 0, "volumes": 1, "volumes_a": 1, "volumes_iso": 0} {
		assert.NoError(t, withRoom(map[string]int{name: least}).shortage(spec, freed, 0), name)
		assert.ErrorContains(t, withRoom(map[string]int{name: least - 1}).shortage(spec, freed, 0), "quota of "+name+" (")
	}
}

func TestARootVolumeThatIsKeptFreesNothing(t *testing.T) {
	freed := oldServer("a").freedBy(platform.Trade{Remains: platform.Remains{KeepSystemDisk: true}})

	assert.EqualValues(t, 1, freed["volumes"])
	assert.EqualValues(t, 2, freed["gigabytes"])
	assert.Zero(t, freed["gigabytes_a"])
}

func TestAPartThatIsNotOnRecordFreesNothing(t *testing.T) {
	freed := oldServer("a").freedBy(platform.Trade{Remains: platform.Remains{Listed: true, Erase: []string{"root"}}})

	assert.EqualValues(t, 1, freed["volumes"])
	assert.EqualValues(t, 120, freed["gigabytes"])
	assert.Zero(t, freed["port"])
}

func TestAServerThatGoesMakesRoomOnlyInItsOwnVolumeType(t *testing.T) {
	const active, draining = v1alpha1.DomainActive, v1alpha1.DomainDraining
	for name, c := range map[string]struct {
		// East has the type a, and west b. Both types are used up.
		east, west v1alpha1.DomainState
		oldType    string
		lacks      string
	}{
		"of the active zone's type":     {east: draining, west: active, oldType: "b"},
		"of the draining zone's type":   {east: draining, west: active, oldType: "a", lacks: "b"},
		"of a type that no zone has":    {east: draining, west: active, oldType: "c", lacks: "b"},
		"of the first of two zones":     {east: active, west: active, oldType: "a", lacks: "b"},
		"of the second of two zones":    {east: active, west: active, oldType: "b", lacks: "a"},
		"with no zone to make a server": {east: draining, west: draining, oldType: "a"},
	} {
		spec := &v1alpha1.OpenStackAgentPoolSpec{Template: v1alpha1.OpenStackTemplateSpec{DiskGiB: 120, VolumeType: "b"}}
		spec.OpenStack.FailureDomains = []v1alpha1.OpenStackFailureDomain{{Name: "east", State: c.east, VolumeType: "a"}, {Name: "west", State: c.west}}
		freed := oldServer(c.oldType).freedBy(platform.Trade{})
		for _, limit := range []string{"gigabytes_", "volumes_"} {
			err := withRoom(map[string]int{limit + "a": 0, limit + "b": 0}).shortage(spec, freed, 0)
			if c.lacks == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, "quota of "+limit+c.lacks, name)
			}
		}
	}
}
