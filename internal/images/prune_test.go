package images_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/step"
)

func TestTwoVersionsAreRetainedByDefault(t *testing.T) {
	p := poolWithISO(t)
	previous := p.replaceISO()
	latest := p.replaceISO()
	p.requireImages(previous, latest)
	assert.Len(t, p.iso().History, 2)
}

func TestAnISOThatAnyVMHasAttachedWaitsForThatVM(t *testing.T) {
	p := poolWithISO(t, retainOne)
	attached := p.iso().Path
	vm := p.cloud.Add(fake.VM{Name: "foreign", Image: attached})
	p.replaceISO()
	latest := p.replaceISO()
	p.requireImages(attached, latest)

	p.cloud.Remove(vm)
	p.refresh()
	p.requireImages(latest)
	assert.Len(t, p.iso().History, 1)
}

// The VM may still be in the making, so that the platform knows nothing of it.
func TestAnISOThatARecordNamesWaitsForItsEjection(t *testing.T) {
	p := poolWithISO(t, retainOne)
	member := &v1alpha1.VsphereAgent{ObjectMeta: named("worker")}
	member.Spec.PoolRef.Name = p.key.Name
	member.Status.Format = p.stored().Status.Format
	member.Status.Record.ISOPath = p.iso().Path
	require.NoError(t, p.api.Create(member))
	latest := p.replaceISO()
	p.requireImages(member.Status.Record.ISOPath, latest)

	memory.Edit(p.api, member, func(member *v1alpha1.VsphereAgent) { member.Status.Progress.ISOEjected = true })
	p.refresh()
	p.requireImages(latest)
}

func TestNothingIsPrunedWhileDeletionsAreDisabled(t *testing.T) {
	p := poolWithISO(t, retainOne)
	first := p.iso().Path
	p.cache.NoDeletions = true
	p.requireImages(first, p.replaceISO())
}

func TestOnlyAFileThatTheCacheCouldHaveMadeIsPruned(t *testing.T) {
	p := poolWithISO(t, retainOne)
	p.edit(func(pool *poolResource) {
		pool.Status.ISO.History = append(pool.Status.ISO.History,
			v1alpha1.ISOVersion{Path: "templates/base.vmdk", SHA256: "abc"},
			v1alpha1.ISOVersion{Path: "../elsewhere/abc.iso", SHA256: "abc"},
		)
	})
	p.refresh()
	assert.Zero(t, p.cloud.Count("RemoveImage"))
	assert.Len(t, p.iso().History, 1)
}

func refuseRemovals(call fake.Call) error {
	if call.Method == "RemoveImage" {
		return fake.Unreachable()
	}
	return nil
}

func TestAFailureToPruneIsAnEventAndIsTriedAgain(t *testing.T) {
	p := poolWithISO(t, retainOne)
	p.cloud.Before = refuseRemovals
	p.force("again")
	assert.ErrorAs(t, p.tryRefresh(), new(step.Aborted))
	latest := p.iso().Path
	p.says("ISOReady")
	assert.Contains(t, p.eventsSoFar(), "PruneFailed")

	p.cloud.Before = nil
	p.refresh()
	p.requireImages(latest)
}

func TestPoolsThatShareAPrefixKeepEachOthersFiles(t *testing.T) {
	share := func(pool *poolResource) { pool.Spec.ISO.PathPrefix = "shared" }
	p := poolWithISO(t, share, retainOne)
	p.addInfraEnv("second", p.service.url+"?second")
	// One has the very same file as ours, and one a file of its own.
	twin := p.addPool("twin", share, retainOne)
	twins := twin.refresh()
	require.Equal(t, p.iso().Path, twins)
	strangers := p.addPool("stranger", share, func(pool *poolResource) { pool.Spec.InfraEnvRef.Name = "second" }).refresh()

	for range 2 {
		p.requireImages(twins, strangers, p.replaceISO())
		require.Len(t, p.iso().History, 1)
	}
	require.NoError(t, p.removeAll())
	p.requireImages(twins, strangers)

	// The last pool that has a file deletes it.
	require.NoError(t, twin.removeAll())
	p.requireImages(strangers)
}
