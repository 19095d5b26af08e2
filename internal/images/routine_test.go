package images_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

func (p testPool) world() *observe.World {
	p.t.Helper()
	world, err := p.cache.ReadWorld(p.context(), p.cache.Hub.Live, p.key)
	require.NoError(p.t, err)
	return world
}

// poolToCheck is a pool with an ISO, whose platform a survey has found ready.
func poolToCheck(t *testing.T) testPool {
	p := poolWithISO(t, func(pool *poolResource) { pool.Spec.ISO.CheckInterval = "3m" })
	p.edit(func(pool *poolResource) { pool.Status.Survey.ReadyGeneration = pool.Generation })
	return p
}

func (p testPool) refreshIsWanted() bool {
	_, wanted := p.world().ISO().RefreshAt(false)
	return wanted
}

func TestTheRoutineCheckIsDueAtItsIntervalUnlessARefreshIs(t *testing.T) {
	p := poolToCheck(t)
	due := p.iso().CheckedAt.Add(3 * time.Minute)
	assert.False(t, p.cache.RoutineCheckDue(p.world(), due.Add(-time.Second)))
	assert.True(t, p.cache.RoutineCheckDue(p.world(), due))
	p.force("now")
	assert.False(t, p.cache.RoutineCheckDue(p.world(), due))
}

func TestTheRoutineCheckAsksForARefreshAndChangesNothingItself(t *testing.T) {
	for name, test := range map[string]struct {
		happen      func(testPool)
		prune, want bool
	}{
		"nothing":          {happen: func(testPool) {}},
		"only a new date":  {happen: func(p testPool) { p.service.touch() }},
		"new content":      {happen: func(p testPool) { p.service.grow() }, want: true},
		"the file is gone": {happen: func(p testPool) { p.cloud.DropImage(p.iso().Path) }, want: true},
		"an ISO to prune":  {happen: func(testPool) {}, prune: true, want: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := poolToCheck(t)
			test.happen(p)
			require.NoError(t, p.cache.RoutineCheck(p.context(), p.world(), test.prune))
			assert.Equal(t, test.want, p.refreshIsWanted())
			assert.Equal(t, 1, p.service.downloadCount())
			assert.Equal(t, 1, p.cloud.Count("PutImage"))
		})
	}
}

func TestARoutineCheckDoesNotUndoARefreshThatOvertakesIt(t *testing.T) {
	p := poolToCheck(t)
	var latest string
	p.cloud.Before = func(call fake.Call) error {
		if call.Method == "HasImage" {
			p.cloud.Before = nil
			p.cloud.DropImage(p.iso().Path)
			latest = p.replaceISO()
		}
		return nil
	}
	require.NoError(t, p.cache.RoutineCheck(p.context(), p.world(), false))
	require.NotEmpty(t, latest)
	assert.Equal(t, latest, p.iso().Path)
}
