package cli

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

// drainingEast returns a pool whose first failure domain drains, and whose second is in that state.
func drainingEast(west v1alpha1.DomainState) *hub.Pool {
	pool := &v1alpha1.VsphereAgentPool{}
	pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "east", State: v1alpha1.DomainDraining}, {Name: "west", State: west}}
	return hub.VSphere.ViewPool(pool)
}

func TestVerifyKeepsOutOfClosedDomains(t *testing.T) {
	refuses := func(v *verifier, west v1alpha1.DomainState, says string) {
		t.Helper()
		exit, refused := errors.AsType[exitError](v.chooseActiveDomain(drainingEast(west)))
		require.True(t, refused, says)
		assert.Equal(t, exitUsage, exit.code)
		assert.ErrorContains(t, exit, says)
	}
	refuses(&verifier{domain: "east"}, v1alpha1.DomainActive, "name one of: west")
	refuses(&verifier{}, v1alpha1.DomainCordoned, "every failure domain")

	unasked := &verifier{}
	require.NoError(t, unasked.chooseActiveDomain(drainingEast(v1alpha1.DomainActive)))
	assert.Equal(t, "west", unasked.domain)
	cleanup := &verifier{cleanup: true, domain: "east"}
	assert.NoError(t, cleanup.chooseActiveDomain(drainingEast(v1alpha1.DomainCordoned)))
}

func TestARefreshIsRefusedOnlyWithEveryDomainClosed(t *testing.T) {
	world := &observe.World{Pool: drainingEast(v1alpha1.DomainCordoned), InfraEnv: &hub.InfraEnv{}}
	world.InfraEnv.Status.ISODownloadURL = "https://images.example/first.iso"
	world.InfraEnv.Status.Conditions = []hub.Condition{{Type: "ImageCreated", Status: "True"}}
	assert.ErrorContains(t, refreshObstacle(world), "every failure domain is cordoned or draining")
	world.Pool = drainingEast(v1alpha1.DomainActive)
	assert.NoError(t, refreshObstacle(world))
}
