package images_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// removeAll deletes the pool, and cleans up after it.
func (p testPool) removeAll() error {
	p.t.Helper()
	p.delete()
	world, err := p.cache.ReadWorld(p.context(), p.cache.Hub.Live, p.key)
	require.NoError(p.t, err)
	return p.cache.RemoveAll(p.context(), world, p.store())
}

func TestADeletedPoolLeavesNoFile(t *testing.T) {
	for name, lastRefresh := range map[string]func(testPool) string{
		"after a refresh":        testPool.replaceISO,
		"after a whole upload":   testPool.loseUploadReply,
		"after a partial upload": testPool.cutUpload,
	} {
		t.Run(name, func(t *testing.T) {
			p := poolWithISO(t)
			lastRefresh(p)
			require.Len(t, p.cloud.Images(), 2)
			require.NoError(t, p.removeAll())
			p.requireImages()
		})
	}
}

func TestRetainKeepsAllButAnUploadThatNeverBecameActive(t *testing.T) {
	p := poolWithISO(t, func(pool *poolResource) { pool.Spec.CleanupPolicy = v1alpha1.CleanupRetain })
	active := p.iso().Path
	p.loseUploadReply()
	require.NoError(t, p.removeAll())
	p.requireImages(active)
}

func TestADeletedPoolKeepsItsFilesWhileDeletionsAreDisabled(t *testing.T) {
	p := poolWithISO(t)
	p.cache.NoDeletions = true
	require.NoError(t, p.removeAll())
	p.requireImages(p.iso().Path)
}

func TestADeletedPoolKeepsAFileThatAVMHasAttached(t *testing.T) {
	p := poolWithISO(t)
	attached := p.iso().Path
	p.cloud.Add(fake.VM{Name: "foreign", Image: attached})
	p.replaceISO()
	require.NoError(t, p.removeAll())
	p.requireImages(attached)
}

func TestAFailedRemovalIsReported(t *testing.T) {
	p := poolWithISO(t)
	p.cloud.Before = refuseRemovals
	assert.ErrorIs(t, p.removeAll(), platform.ErrUnreachable)
}
