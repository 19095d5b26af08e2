package images

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// sighting is what one store has answered about its copy of the active ISO.
type sighting struct {
	store platform.Store
	// recorded says that the store should have a copy, and whole that it has.
	recorded, whole bool
	fault           error
}

// confirmCopies is confirmActive for a pool with copies. It reports whether any store in use has the active ISO.
func (r *refresh) confirmCopies(ctx context.Context) (bool, error) {
	if err := r.write(ctx, r.followStores); err != nil {
		return false, err
	}
	var sightings []sighting
	var faults []error
	for _, store := range r.dueStores() {
		seen := r.lookInto(ctx, store)
		sightings = append(sightings, seen)
		if seen.fault != nil {
			faults = append(faults, seen.fault)
		}
	}
	// With no store left, the fault is the whole pool's.
	if len(faults) == len(r.stores) || ctx.Err() != nil {
		return false, errors.Join(append(faults, ctx.Err())...)
	}
	present := slices.ContainsFunc(sightings, func(seen sighting) bool { return seen.whole })
	return present, r.write(ctx, func(pool *hub.Pool) error {
		for _, seen := range sightings {
			r.recordSighting(pool, seen, present)
		}
		r.chooseSource(pool)
		return nil
	})
}

// followStores brings the status in line with the stores that are in use now.
func (r *refresh) followStores(pool *hub.Pool) error {
	cache := &pool.Status.ISO
	// agent-forge-operator names no store, and has only the pool's own.
	if cache.Path != "" {
		cache.Datastore = cmp.Or(cache.Datastore, r.store)
	}
	for i := range cache.History {
		cache.History[i].Datastore = cmp.Or(cache.History[i].Datastore, r.store)
	}
	active := activeVersion(cache)
	if active.Path != "" && !slices.ContainsFunc(cache.History, sameFileAs(active)) {
		cache.History = slices.Insert(cache.History, 0, active)
	}
	for i, file := range cache.History {
		if !r.usesStore(file.Datastore) {
			cache.History[i].State = v1alpha1.ISOFileUnused
		}
	}
	cache.DatastoreFailures = slices.DeleteFunc(cache.DatastoreFailures, func(failure v1alpha1.ISODatastoreFailure) bool {
		return !r.usesStore(failure.Datastore)
	})
	return nil
}

func (r *refresh) lookInto(ctx context.Context, store platform.Store) sighting {
	seen := sighting{store: store, recorded: r.rulesOf(r.Pool).HasCopy(store.ID), fault: store.Fault}
	if seen.recorded && seen.fault == nil {
		seen.whole, seen.fault = r.isWhole(ctx, copyIn(&r.Pool.Status.ISO, store.ID))
	}
	return seen
}

// recordSighting notes what a store has answered. If the ISO is present elsewhere, a store that never had it awaits a copy too.
func (r *refresh) recordSighting(pool *hub.Pool, seen sighting, present bool) {
	cache := &pool.Status.ISO
	switch {
	case seen.fault != nil:
		r.markFailing(pool, seen.store, seen.fault)
	case seen.whole:
		r.markSound(pool, seen.store.ID)
	case seen.recorded || present:
		setState(cache, copyIn(cache, seen.store.ID), v1alpha1.ISOFileUnfinished)
	}
}

// chooseSource has the status name a copy from which others can be made. With none, no more VMs are made with the ISO.
func (r *refresh) chooseSource(pool *hub.Pool) {
	cache := &pool.Status.ISO
	rules := r.rulesOf(pool)
	holders := rules.Holders()
	sound := slices.DeleteFunc(slices.Clone(holders), func(store string) bool { return rules.StoreFailure(store) != nil })
	switch {
	case len(holders) == 0:
		cache.Path = ""
	case len(sound) == 0:
		cache.Datastore = holders[0]
	case !slices.Contains(sound, cache.Datastore):
		cache.Datastore = sound[0]
	}
}
