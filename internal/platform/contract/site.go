package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

var siteChecks = []check{
	{"pools on one cloud have one server", oneServer},
	{"Login is the same for the same credentials, and only for those", oneLogin},
	{"Check changes nothing", checkChangesNothing},
	{"Check joins every problem", checkJoinsProblems},
	{"CheckTemplate passes a sound pool, and finds what Check finds", checkTemplateIncludesCheck},
	{"Open makes no call", openMakesNoCall},
	{"Reopen has the login that the process holds, or nothing", reopenHeldLogin},
	{"a failed read is an error", failedReadIsAnError},
}

func oneServer(t *testing.T, f *fixture) {
	assert.NotEmpty(t, f.platform.Server())
	assert.Equal(t, f.platform.Server(), f.neighbour().platform.Server())
}

func oneLogin(t *testing.T, f *fixture) {
	login := f.platform.Login()

	assert.NotEmpty(t, login)
	assert.Equal(t, login, f.Open(otherPool).Login())
	assert.NotEqual(t, login, f.OpenWithOtherPassword().Login())
	assert.Equal(t, login, f.Reopen(f.pool).Login())
}

func checkChangesNothing(t *testing.T, f *fixture) {
	site, err := f.platform.Check(t.Context())

	require.NoError(t, err)
	assert.NotEmpty(t, site.ImageStore)
	assert.Equal(t, f.imageStore, site.ImageStore)
	assert.Empty(t, f.list())
	assert.Zero(t, f.StoredFiles())
}

func checkJoinsProblems(t *testing.T, f *fixture) {
	_, err := f.OpenMistaken().Check(t.Context())

	problems := problem.All(err)
	require.Len(t, problems, 2)
	for _, found := range problems {
		assert.True(t, found.NeedsPerson, found.Message)
	}
}

func checkTemplateIncludesCheck(t *testing.T, f *fixture) {
	// The suite's VMs may be too small to be nodes, so that a real cloud has room for them.
	sound := f.platform.CheckTemplate(t.Context(), platform.Trade{})
	for _, found := range problem.All(sound) {
		assert.Equal(t, platform.ReasonBelowMinimum, found.Reason, found.Message)
	}
	assert.Len(t, problem.All(f.OpenMistaken().CheckTemplate(t.Context(), platform.Trade{})), 2)
	assert.Empty(t, f.list())
}

func openMakesNoCall(t *testing.T, f *fixture) {
	f.SetReachable(false)
	opened := f.Open(otherPool)
	f.SetReachable(true)

	_, err := opened.Check(t.Context())
	assert.NoError(t, err)
}

func reopenHeldLogin(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")

	reopened := f.Reopen(f.pool)

	require.NotNil(t, reopened)
	found, err := reopened.Get(t.Context(), vm.ID)
	require.NoError(t, err)
	assert.NotNil(t, found)

	f.ForgetLogins()
	assert.True(t, f.Reopen(f.pool) == nil, "the interface itself must be nil")
}

func failedReadIsAnError(t *testing.T, f *fixture) {
	ctx := t.Context()
	vm := f.stoppedVM("vm")
	teardown := f.plan(vm, ownKeys(vm), false)
	image := f.putImage("unused")
	trail := &journal{}
	_, err := f.platform.Create(ctx, f.newVM("awaited"), trail)
	require.NoError(t, err)
	f.SetReachable(false)

	errs := map[string]error{}
	_, errs["Get"] = f.platform.Get(ctx, vm.ID)
	_, errs["Find"] = f.platform.Find(ctx, platform.ByBIOSUUID, vm.BIOSUUID)
	_, errs["Find by instance UUID"] = f.platform.Find(ctx, platform.ByInstanceUUID, vm.InstanceUUID)
	_, errs["FindMade"] = f.platform.FindMade(ctx, vm.BIOSUUID, vm.InstanceUUID)
	_, errs["List"] = f.platform.List(ctx, 0)
	_, errs["HasImage"] = f.platform.HasImage(ctx, image, 0)
	errs["Await a receipt"] = f.platform.Await(ctx, platform.Attempt{Receipt: trail.receipt})
	errs["Await a scope"] = f.platform.Await(ctx, platform.Attempt{Scope: trail.scope})
	errs["RemoveImage"] = f.platform.RemoveImage(ctx, image)
	errs["Destroy"] = vm.Destroy(ctx, teardown)

	for method, err := range errs {
		require.ErrorIs(t, err, platform.ErrUnreachable, method)
		assert.False(t, requireProblem(t, err).NeedsPerson, method)
	}
}
