package images

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
)

// Prune deletes the pool's ISOs beyond spec.iso.retainVersions.
func (c Cache) Prune(ctx context.Context, key hub.PoolKey) (string, error) {
	return c.run(ctx, key, func(r *refresh) (string, error) { return r.prune(ctx) })
}

func (r *refresh) prune(ctx context.Context) (string, error) {
	history := r.Pool.Status.ISO.History
	retained := plan.Retained(r.Pool.Spec.ISO)
	if len(history) <= retained || r.NoDeletions {
		return "nothing to prune", nil
	}
	old := history[retained:]
	settled, failure := r.removeUnneeded(ctx, old)
	note := fmt.Sprintf("pruned %d old ISOs; %d are still attached to VMs", len(settled), len(old)-len(settled))
	// A failure does not fail the step, because the active ISO is fine and the next check tries again.
	if failure != nil {
		note = "could not prune: " + failure.Error()
		r.Status.Events.Event(r.Pool.Object, corev1.EventTypeWarning, "PruneFailed", note)
	}
	return note, r.write(ctx, func(pool *hub.Pool) error {
		pool.Status.ISO.History = slices.DeleteFunc(pool.Status.ISO.History, func(version v1alpha1.ISOVersion) bool {
			return slices.ContainsFunc(settled, sameFileAs(version))
		})
		return nil
	})
}

// Leftovers returns the ISOs that a deleted pool must remove.
func Leftovers(pool *hub.Pool, policy plan.Policy) []v1alpha1.ISOVersion {
	if policy.NoDeletions {
		return nil
	}
	cache := &pool.Status.ISO
	var leftovers []v1alpha1.ISOVersion
	if !policy.Retain {
		leftovers = slices.Clone(cache.History)
	}
	// No VM has booted an upload that never became active, so not even Retain keeps that.
	if cache.Pending != nil && !slices.ContainsFunc(cache.History, sameFileAs(cache.Pending.ISOVersion)) {
		leftovers = append(leftovers, cache.Pending.ISOVersion)
	}
	return leftovers
}

// RemoveAll removes the ISOs of a deleted pool. It goes by the IDs in the status, so a spec that names nothing real
// any more does no harm.
func (c Cache) RemoveAll(ctx context.Context, world *observe.World, store platform.Images) error {
	cache := &world.Pool.Status.ISO
	r := &refresh{Cache: c, World: world, platform: store, store: cache.Datastore}
	if cache.Pending != nil {
		if err := store.AbortImage(ctx, r.image(cache.Pending.ISOVersion)); err != nil {
			return err
		}
	}
	_, err := r.removeUnneeded(ctx, Leftovers(world.Pool, c.Policy(world)))
	return err
}

// removeUnneeded deletes the candidates that nothing needs. It returns those that the pool no longer answers for:
// the deleted ones, and those that another pool keeps and will delete in its turn.
func (r *refresh) removeUnneeded(ctx context.Context, candidates []v1alpha1.ISOVersion) (settled []v1alpha1.ISOVersion, err error) {
	// The records are read before the platform, so that a VM created in between shows in one or the other.
	members, err := r.Hub.CachedMembers(ctx, r.Pool.Key())
	if err != nil {
		return nil, err
	}
	shared, err := r.keptByOtherPools(ctx)
	if err != nil {
		return nil, err
	}
	for _, version := range candidates {
		// The pool's own VMs keep an old ISO for months, and their records say so at no cost to the platform.
		if slices.ContainsFunc(members, func(member *hub.Member) bool { return holdsISO(member, version.Path) }) {
			continue
		}
		if isCacheName(version) && !slices.ContainsFunc(shared, sameFileAs(version)) {
			err := r.platform.RemoveImage(ctx, r.image(version))
			if errors.Is(err, platform.ErrImageInUse) {
				continue
			}
			if err != nil {
				return settled, err
			}
		}
		settled = append(settled, version)
	}
	return settled, nil
}

// isCacheName reports whether the cache could have made a path. Status can be edited, so no other is ever deleted.
func isCacheName(version v1alpha1.ISOVersion) bool {
	return path.Base(version.Path) == version.SHA256+".iso" && !strings.Contains(version.Path, "..")
}

func holdsISO(member *hub.Member, isoPath string) bool {
	return member.Status.Record.ISOPath == isoPath && !member.Status.Progress.ISOEjected
}

func (r *refresh) keptByOtherPools(ctx context.Context) ([]v1alpha1.ISOVersion, error) {
	pools, err := r.Pool.Kind.ListPools(ctx, r.Hub.Cache)
	if err != nil {
		return nil, err
	}
	var kept []v1alpha1.ISOVersion
	for _, other := range pools {
		finished := other.DeletionTimestamp != nil && other.Status.VMs == 0
		if other.UID == r.Pool.UID || finished {
			continue
		}
		cache := &other.Status.ISO
		retained := min(len(cache.History), plan.Retained(other.Spec.ISO))
		kept = append(kept, cache.History[:retained]...)
		if cache.Pending != nil {
			kept = append(kept, cache.Pending.ISOVersion)
		}
	}
	return kept, nil
}
