package openstack

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestNothingThatAClosedZoneNamesNeedsToExist(t *testing.T) {
	h := newStandIn(t, nil)
	withLostZone := func(state v1alpha1.DomainState) func(*v1alpha1.OpenStackAgentPoolSpec) {
		return func(spec *v1alpha1.OpenStackAgentPoolSpec) {
			spec.OpenStack.FailureDomains[1] = v1alpha1.OpenStackFailureDomain{
				Name: "gone", VolumeAvailabilityZone: "gone", VolumeType: "gone", Network: "gone", State: state,
			}
		}
	}
	require.ErrorContains(t, check(t, h.openSpec(withLostZone(v1alpha1.DomainActive))), `"gone"`)
	for _, state := range []v1alpha1.DomainState{v1alpha1.DomainCordoned, v1alpha1.DomainDraining} {
		vm, err := createVM(t, h.openSpec(withLostZone(state)))
		require.NoError(t, err)
		assert.True(t, vm.PoweredOn)
	}
}

// A creation that was cut off before its zone was cordoned is finished by the same call.
func TestACreationInAClosedZoneStillGetsItsPorts(t *testing.T) {
	opened := newStandIn(t, nil).openSpec(func(spec *v1alpha1.OpenStackAgentPoolSpec) {
		spec.OpenStack.FailureDomains[0].State = v1alpha1.DomainCordoned
	})
	vm, err := createVM(t, opened)
	require.NoError(t, err)
	assert.NotEmpty(t, vm.MAC)
}
