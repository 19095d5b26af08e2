package openstack

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestAVolumeCountsTowardsItsTypeOnlyIfEveryActiveZoneHasThat(t *testing.T) {
	spec := &v1alpha1.OpenStackAgentPoolSpec{Template: v1alpha1.OpenStackTemplateSpec{
		DiskGiB: 120, VolumeType: "fast", DiscoveryVolumeMinGiB: 2, AdditionalDisks: []v1alpha1.AdditionalDisk{{SizeGiB: 10}},
	}}
	needs := func(isoBytes int64) share { return volumeNeeds(spec, commonDiskType(spec), isoBytes) }
	assert.Equal(t, share{"volumes": 3, "gigabytes": 133, "volumes_fast": 2, "gigabytes_fast": 130}, needs(2<<30+1))

	spec.OpenStack.FailureDomains = []v1alpha1.OpenStackFailureDomain{{Name: "a"}, {Name: "b", VolumeType: "slow"}}
	assert.Equal(t, share{"volumes": 3, "gigabytes": 132}, needs(0))
	spec.OpenStack.FailureDomains[0].State = v1alpha1.DomainDraining
	assert.Equal(t, share{"volumes": 3, "gigabytes": 132, "volumes_slow": 2, "gigabytes_slow": 130}, needs(0))
	spec.OpenStack.FailureDomains[1].State = v1alpha1.DomainCordoned
	assert.Equal(t, share{"volumes": 3, "gigabytes": 132}, needs(0))
}

func TestReservationsCountAsUsedAndANegativeLimitAsNone(t *testing.T) {
	var entries map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(`{"id": "p", "gigabytes": {"limit": -1, "in_use": 9, "reserved": 0},
		"port": {"limit": 3, "used": 4, "reserved": "1"}, "volumes": {"limit": 10, "in_use": 3, "reserved": 2}}`), &entries))
	var quota Quota

	quota.addUsages(entries, map[string]int64{"gigabytes": 122, "port": 1, "volumes": 2, "volumes_fast": 1})

	require.NoError(t, quota.Unreadable)
	require.Equal(t, []Limit{{Name: "port", Most: 3, Used: 5, PerServer: 1}, {Name: "volumes", Most: 10, Used: 5, PerServer: 2}}, quota.Limits)
	assert.EqualValues(t, 0, quota.Limits[0].Room())
	assert.EqualValues(t, 2, quota.Limits[1].Room())
}
