package images

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
)

// copyTimeout bounds a copy from one store to another, of whose progress the platform says nothing.
const copyTimeout = 15 * time.Minute

// putFunc stores the content of one ISO as an image.
type putFunc func(target platform.Image) error

// copyError is the failure of a copy between two stores. The platform does not tell which of them is at fault.
type copyError struct {
	error
	source string
}

func (e copyError) Unwrap() error { return e.error }

// copyIn describes the copy of the active ISO that belongs in a store.
func copyIn(cache *v1alpha1.ISOStatus, store string) v1alpha1.ISOVersion {
	file := activeVersion(cache)
	file.Datastore = store
	file.UploadedAt = status.Now()
	return file
}

// setState changes a file's entry in the history, and adds one if there is none.
func setState(cache *v1alpha1.ISOStatus, file v1alpha1.ISOVersion, state v1alpha1.ISOFileState) {
	file.State = state
	i := slices.IndexFunc(cache.History, sameFileAs(file))
	switch {
	case i >= 0:
		cache.History[i].State = state
	case file.Path == cache.Path:
		cache.History = slices.Insert(cache.History, min(1, len(cache.History)), file)
	default:
		cache.History = append(cache.History, file)
	}
}

// lackingStores returns the stores that are to get a copy of the active ISO now.
func (r *refresh) lackingStores() []platform.Store {
	rules := r.rulesOf(r.Pool)
	if rules.Status.Path == "" || len(r.stores) == 1 {
		return nil
	}
	return slices.DeleteFunc(r.soundFirst(), func(store platform.Store) bool {
		return rules.HasCopy(store.ID) || rules.StoreRests(store.ID, time.Now())
	})
}

// copyAround gives each store that lacks the active ISO a copy from a store that has it.
func (r *refresh) copyAround(ctx context.Context) error {
	return r.spread(ctx, func(target platform.Image) error {
		source := target
		source.Store = r.rulesOf(r.Pool).SourceFor(target.Store)
		limited, cancel := context.WithTimeout(ctx, copyTimeout)
		defer cancel()
		err := r.platform.PutImage(limited, target, platform.Source{CopyOf: &source})
		if err == nil {
			return nil
		}
		if limited.Err() != nil && ctx.Err() == nil {
			err = problem.Transient("UploadStalled", "the copy of %s has not ended in %v", target.Path, copyTimeout)
		}
		return copyError{error: err, source: source.Store}
	})
}

// doubtsSources reports whether a store has gone without its copy for so long that a download is worth a try.
// One that does not answer would not take an upload either.
func (r *refresh) doubtsSources(ctx context.Context) bool {
	return slices.ContainsFunc(r.lackingStores(), func(store platform.Store) bool {
		if store.Fault != nil || !r.rulesOf(r.Pool).DownloadDueFor(store.ID) {
			return false
		}
		whole, err := r.isWhole(ctx, copyIn(&r.Pool.Status.ISO, store.ID))
		return err == nil && !whole
	})
}

// spread puts the active ISO in each store that lacks it. A store's fault is recorded, and is no failure of the step.
func (r *refresh) spread(ctx context.Context, put putFunc) error {
	for _, store := range r.lackingStores() {
		err := r.addCopy(ctx, store, put)
		if blamesStore(ctx, err) {
			fault := err
			err = r.write(ctx, func(pool *hub.Pool) error {
				pool.Status.ISO.Progress = nil
				r.markFailing(pool, store, fault)
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addCopy records the intent, has put store the copy unless it is there already, and lets VMs boot it.
func (r *refresh) addCopy(ctx context.Context, store platform.Store, put putFunc) error {
	if store.Fault != nil {
		return ofStore(store.Fault)
	}
	if err := r.clearAbandoned(ctx, store.ID); err != nil {
		return err
	}
	file := copyIn(&r.Pool.Status.ISO, store.ID)
	image := r.image(file)
	triedBefore := slices.ContainsFunc(r.Pool.Status.ISO.History, sameFileAs(file))
	if err := r.recordCopy(ctx, file, v1alpha1.ISOFileUnfinished); err != nil {
		return err
	}
	if triedBefore {
		if err := r.platform.AbortImage(ctx, image); err != nil {
			return ofStore(err)
		}
	}
	existed, err := r.putUnlessWhole(ctx, file, put)
	if err != nil {
		return err
	}
	err = r.recordCopy(ctx, file, "")
	// The pool's clean-up may have come and gone during the upload.
	if errors.Is(err, step.ErrPoolGone) && !existed {
		return errors.Join(err, r.discard(ctx, image))
	}
	return err
}

func (r *refresh) recordCopy(ctx context.Context, file v1alpha1.ISOVersion, state v1alpha1.ISOFileState) error {
	return r.write(ctx, func(pool *hub.Pool) error {
		if pool.DeletionTimestamp != nil {
			return step.ErrPoolGone
		}
		setState(&pool.Status.ISO, file, state)
		if state == "" {
			pool.Status.ISO.Progress = nil
			r.markSound(pool, file.Datastore)
		}
		return nil
	})
}

// clearAbandoned removes a store's unfinished copies of other versions. It comes before each upload, so that they do not
// pile up in a store that keeps failing.
func (r *refresh) clearAbandoned(ctx context.Context, store string) error {
	abandoned := slices.DeleteFunc(r.oldVersions(r.Pool), func(file v1alpha1.ISOVersion) bool {
		return file.Datastore != store || file.State != v1alpha1.ISOFileUnfinished
	})
	if len(abandoned) == 0 {
		return nil
	}
	settled, failures, err := r.removeUnneeded(ctx, abandoned)
	if err != nil {
		return err
	}
	return cmp.Or(r.forget(ctx, settled), ofStore(failures.joined()))
}

// shelvePending gives up an upload to a store that has failed, so that another can take its place. What it may have
// left stays in the history, from where it is completed or pruned.
func (r *refresh) shelvePending(ctx context.Context, file v1alpha1.ISOVersion, fault error) error {
	return r.write(ctx, func(pool *hub.Pool) error {
		cache := &pool.Status.ISO
		if cache.Pending != nil && sameFileAs(file)(cache.Pending.ISOVersion) {
			cache.Pending = nil
			setState(cache, file, v1alpha1.ISOFileUnfinished)
		}
		for _, store := range r.stores {
			if store.ID == file.Datastore {
				r.markFailing(pool, store, fault)
			}
		}
		return nil
	})
}
