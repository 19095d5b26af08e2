package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/step"
)

// removeTimeout keeps a store that hangs from holding up the next refresh.
const removeTimeout = 2 * time.Minute

// storeFailures has the first failure of each store, by its ID.
type storeFailures map[string]error

func (f storeFailures) joined() error {
	var errs []error
	for _, store := range slices.Sorted(maps.Keys(f)) {
		errs = append(errs, f[store])
	}
	return errors.Join(errs...)
}

// Prune deletes the pool's ISOs beyond spec.iso.retainVersions, and the copies that no failure domain boots any more.
func (c Cache) Prune(ctx context.Context, key hub.PoolKey) (string, error) {
	return c.run(ctx, key, func(r *refresh) (string, error) { return r.prune(ctx) })
}

func (r *refresh) prune(ctx context.Context) (string, error) {
	// A store that is known to be down would only be waited for. One that is full needs the pruning.
	old := slices.DeleteFunc(r.oldVersions(r.Pool), func(version v1alpha1.ISOVersion) bool {
		return slices.ContainsFunc(r.stores, func(store platform.Store) bool { return store.ID == version.Datastore && store.Fault != nil })
	})
	if len(old) == 0 {
		return "nothing to prune", nil
	}
	settled, failures, err := r.removeUnneeded(ctx, old)
	failure := cmp.Or(err, failures.joined())
	// One bad store of several must not end the workflow as failed, because its back-off would delay the others' next ISO.
	tolerated := err == nil && r.tracksCopies()
	note := fmt.Sprintf("pruned %d old ISOs; %d are still attached to VMs", len(settled), len(old)-len(settled))
	err = r.forget(ctx, settled)
	if err != nil || failure == nil {
		return note, err
	}
	// The pool stays ready, because the active ISO is fine.
	r.Status.Events.Event(r.Pool.Object, corev1.EventTypeWarning, "PruneFailed", "could not prune: "+failure.Error())
	if tolerated {
		return fmt.Sprintf("pruned %d old ISOs; some datastores have failed", len(settled)), nil
	}
	return "", step.Aborted{Cause: failure}
}

// forget takes files out of the history.
func (r *refresh) forget(ctx context.Context, settled []v1alpha1.ISOVersion) error {
	return r.write(ctx, func(pool *hub.Pool) error {
		pool.Status.ISO.History = slices.DeleteFunc(pool.Status.ISO.History, func(version v1alpha1.ISOVersion) bool {
			return slices.ContainsFunc(settled, sameFileAs(version))
		})
		return nil
	})
}

// oldVersions returns the files that the pool need not keep, if anything may be deleted.
func (c Cache) oldVersions(pool *hub.Pool) []v1alpha1.ISOVersion {
	if c.NoDeletions {
		return nil
	}
	_, old := plan.SplitHistory(pool.Spec.ISO, &pool.Status.ISO)
	return old
}

// Leftovers returns the ISOs that a deleted pool must remove.
func Leftovers(pool *hub.Pool, policy plan.Policy) []v1alpha1.ISOVersion {
	if policy.NoDeletions {
		return nil
	}
	cache := &pool.Status.ISO
	leftovers := slices.DeleteFunc(slices.Clone(cache.History), func(file v1alpha1.ISOVersion) bool {
		return policy.Retain && file.State == ""
	})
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
	leftovers := Leftovers(world.Pool, c.Policy(world))
	var abortErr error
	if cache.Pending != nil {
		upload := r.image(cache.Pending.ISOVersion)
		abortErr = store.AbortImage(ctx, upload)
		if abortErr != nil {
			leftovers = slices.DeleteFunc(leftovers, func(file v1alpha1.ISOVersion) bool { return r.image(file).Store == upload.Store })
		}
	}
	_, failures, err := r.removeUnneeded(ctx, leftovers)
	return errors.Join(abortErr, err, failures.joined())
}

// removeUnneeded deletes the candidates that nothing needs. It returns those that the pool no longer answers for:
// the deleted ones, and those that another pool keeps and will delete in its turn.
func (r *refresh) removeUnneeded(ctx context.Context, candidates []v1alpha1.ISOVersion) (settled []v1alpha1.ISOVersion, failures storeFailures, err error) {
	// The records are read before the platform, so that a VM created in between shows in one or the other.
	members, err := r.Hub.CachedMembers(ctx, r.Pool.Key())
	if err != nil {
		return nil, nil, err
	}
	// A store that fails is not asked again, and keeps no other from being pruned.
	failures = storeFailures{}
	for _, version := range candidates {
		store := r.image(version).Store
		// The pool's own VMs keep an old ISO for months, and their records say so at no cost to the platform.
		if failures[store] != nil || isHeld(members, version) {
			continue
		}
		err := r.removeFile(ctx, version)
		switch {
		case err == nil:
			settled = append(settled, version)
		case !errors.Is(err, platform.ErrImageInUse):
			failures[store] = err
		}
	}
	return settled, failures, nil
}

// removeFile deletes one file, unless another pool keeps it.
func (r *refresh) removeFile(ctx context.Context, version v1alpha1.ISOVersion) error {
	if !isCacheName(version) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, removeTimeout)
	defer cancel()
	if version.State != "" {
		if err := r.platform.AbortImage(ctx, r.image(version)); err != nil {
			return err
		}
	}
	shared, err := r.keptByOtherPools(ctx, version.Path)
	if err != nil || slices.ContainsFunc(shared, sameFileAs(version)) {
		return err
	}
	return r.platform.RemoveImage(ctx, r.image(version))
}

// isCacheName reports whether the cache could have made a path. Status can be edited, so no other is ever deleted.
func isCacheName(version v1alpha1.ISOVersion) bool {
	return path.Base(version.Path) == version.SHA256+".iso" && !strings.Contains(version.Path, "..")
}

// isHeld reports whether the record of one of the VMs says that it has the file. One that names no store
// may have any copy.
func isHeld(members []*hub.Member, version v1alpha1.ISOVersion) bool {
	return slices.ContainsFunc(members, func(member *hub.Member) bool {
		booted := v1alpha1.ISOVersion{Datastore: member.Status.Record.ISODatastore, Path: member.Status.Record.ISOPath}
		return sameFileAs(version)(booted) && !member.Status.Progress.ISOEjected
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
		retained, _ := plan.SplitHistory(other.Spec.ISO, cache)
		kept = append(kept, retained...)
		if cache.Pending != nil {
			kept = append(kept, cache.Pending.ISOVersion)
		}
	}
	return kept, nil
}
