package images

import (
	"context"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/step"
)

// RoutineCheckDue reports whether it is time for RoutineCheck. It is not while a refresh is due.
func (c Cache) RoutineCheckDue(world *observe.World, now time.Time) bool {
	rules := world.ISO()
	_, refreshWanted := rules.RefreshAt(false)
	return world.MayRefreshISO(now) && !refreshWanted && !now.Before(rules.NextCheck())
}

// RoutineCheck is Check outside a workflow. It changes nothing on the platform: if a download is needed, or if
// wantPrune is set, it marks the ISO as unchecked, for which the next pass starts a refresh.
func (c Cache) RoutineCheck(ctx context.Context, world *observe.World, wantPrune bool) error {
	r := &refresh{Cache: c, World: world, asked: world.ISO(), routine: true}
	_, err := r.run(ctx, func(r *refresh) (string, error) {
		download, note, err := r.check(ctx)
		if err != nil || (download == nil && !wantPrune) {
			return note, err
		}
		return note, r.write(ctx, func(pool *hub.Pool) error {
			pool.Status.ISO.CheckedGeneration = 0
			return nil
		})
	})
	if step.Failed(err) {
		return err
	}
	return nil
}

// overtaken reports whether a refresh has changed the pool's ISO since the check began.
func (r *refresh) overtaken(pool *hub.Pool) bool {
	current := &pool.Status.ISO
	return current.SHA256 != r.asked.Status.SHA256 || current.Pending != nil || current.Progress != nil || pool.Generation != r.asked.Generation
}

// Prunable returns the paths of the pool's old ISOs that none of its VMs has any more.
func (c Cache) Prunable(pool *hub.Pool, members []*hub.Member) []string {
	unheld := slices.DeleteFunc(slices.Clone(c.oldVersions(pool)), func(version v1alpha1.ISOVersion) bool { return isHeld(members, version) })
	var paths []string
	for _, version := range unheld {
		paths = append(paths, version.Path)
	}
	return paths
}
