package images

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/step"
)

// Prune deletes the pool's ISOs beyond spec.iso.retainVersions.
func (c Cache) Prune(ctx context.Context, key hub.PoolKey) (string, error) {
	return c.run(ctx, key, func(r *refresh) (string, error) { return r.prune(ctx) })
}

func (r *refresh) prune(ctx context.Context) (string, error) {
	old := r.oldVersions(r.Pool)
	if len(old) == 0 {
		return "nothing to prune", nil
	}
	settled, failure := r.removeUnneeded(ctx, old)
	note := fmt.Sprintf("pruned %d old ISOs; %d are still attached to VMs", len(settled), len(old)-len(settled))
	err := r.write(ctx, func(pool *hub.Pool) error {
		pool.Status.ISO.History = slices.DeleteFunc(pool.Status.ISO.History, func(version v1alpha1.ISOVersion) bool {
			return slices.ContainsFunc(settled, sameFileAs(version))
		})
		return nil
	})
	if err != nil || failure == nil {
		return note, err
	}
	// The pool stays ready, because the active ISO is fine.
	r.Status.Events.Event(r.Pool.Object, corev1.EventTypeWarning, "PruneFailed", "could not prune: "+failure.Error())
	return "", step.Aborted{Cause: failure}
}

// oldVersions returns the ISOs beyond spec.iso.retainVersions, if anything may be deleted.
func (c Cache) oldVersions(pool *hub.Pool) []v1alpha1.ISOVersion {
	if c.NoDeletions {
		return nil
	}
	history := pool.Status.ISO.History
	return history[min(len(history), plan.Retained(pool.Spec.ISO)):]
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
	for _, version := range candidates {
		// The pool's own VMs keep an old ISO for months, and their records say so at no cost to the platform.
		if isHeld(members, version) {
			continue
		}
		shared, err := r.keptByOtherPools(ctx, version.Path)
		if err != nil {
			return settled, err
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

// isHeld reports whether the record of one of the VMs says that it has the ISO.
func isHeld(members []*hub.Member, version v1alpha1.ISOVersion) bool {
	return slices.ContainsFunc(members, func(member *hub.Member) bool {
		return member.Status.Record.ISOPath == version.Path && !member.Status.Progress.ISOEjected
	})
}

// keptByOtherPools returns the ISOs that are kept by the other pools that have one with that path.
func (r *refresh) keptByOtherPools(ctx context.Context, isoPath string) ([]v1alpha1.ISOVersion, error) {
	pools, err := r.Pool.Kind.ListPools(ctx, r.Hub.Cache, client.MatchingFields{hub.IndexISO: isoPath})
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
