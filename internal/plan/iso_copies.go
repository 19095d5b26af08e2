package plan

import (
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// copiesBeforeDownload is how often a copy may fail before its source is doubted.
const copiesBeforeDownload = 3

// HasCopy reports whether a store is recorded to hold all of the active ISO. Its path ends in its digest, so a copy of
// any other version never counts.
func (c ISO) HasCopy(store string) bool {
	status := c.Status
	for _, file := range status.History {
		if file.Path == status.Path && file.Datastore == store {
			return file.State == ""
		}
	}
	return status.Path != "" && status.Datastore == store
}

// Holders returns the sorted IDs of the stores whose entry in the history is a whole copy of the active ISO.
func (c ISO) Holders() []string {
	var stores []string
	for _, file := range c.Status.History {
		if file.Path == c.Status.Path && file.State == "" {
			stores = append(stores, file.Datastore)
		}
	}
	slices.Sort(stores)
	return stores
}

// StoreFailure returns the fault that is recorded for a store, or nil.
func (c ISO) StoreFailure(store string) *v1alpha1.ISODatastoreFailure {
	for i, failure := range c.Status.DatastoreFailures {
		if failure.Datastore == store {
			return &c.Status.DatastoreFailures[i]
		}
	}
	return nil
}

// StoreRests reports whether a store has failed and is not to be tried yet. A new request is tried at once.
func (c ISO) StoreRests(store string, now time.Time) bool {
	failure := c.StoreFailure(store)
	return failure != nil && failure.Request == c.Request() && now.Before(failure.RetryAt.Time)
}

// StoreFailed is a store's back-off after one more failure.
func (c ISO) StoreFailed(store string, now time.Time) v1alpha1.ISOFailure {
	var previous *v1alpha1.ISOFailure
	if failure := c.StoreFailure(store); failure != nil {
		previous = &failure.ISOFailure
	}
	return *c.failedAfter(previous, now, false)
}

// storeFailures counts how often a store has failed in a row.
func (c ISO) storeFailures(store string) int {
	failure := c.StoreFailure(store)
	if failure == nil {
		return 0
	}
	return int(failure.Count)
}

// SourceFor returns the store from which another is to get its copy. A source may be what makes a copy fail, so the
// sound ones take turns.
func (c ISO) SourceFor(target string) string {
	others := slices.DeleteFunc(c.Holders(), func(store string) bool { return store == c.Status.Datastore || c.StoreFailure(store) != nil })
	sources := append([]string{c.Status.Datastore}, others...)
	return sources[c.storeFailures(target)%len(sources)]
}

// DownloadDueFor reports whether a store's next try is to be a download and not a copy. That is so after 3 failures,
// and then after 6, 12 and so on, because a store that is simply full must not cost a download each time.
func (c ISO) DownloadDueFor(store string) bool {
	failures := c.storeFailures(store)
	due := copiesBeforeDownload
	for due < failures {
		due *= 2
	}
	return failures == due
}

// orStoreRetry brings a refresh forward to when a store that has failed is to be tried again.
func (c ISO) orStoreRetry(at time.Time, wanted bool) (time.Time, bool) {
	for _, failure := range c.Status.DatastoreFailures {
		if !wanted || failure.RetryAt.Time.Before(at) {
			at = failure.RetryAt.Time
			wanted = true
		}
	}
	return at, wanted
}

// isAwaited reports whether a file is a copy of the active ISO that has yet to be finished.
func isAwaited(status *v1alpha1.ISOStatus, file v1alpha1.ISOVersion) bool {
	return file.State == v1alpha1.ISOFileUnfinished && file.Path == status.Path
}

// SplitHistory sorts the pool's files into those that it keeps in any case and those that may go. The copies of one
// version count once.
func SplitHistory(spec v1alpha1.ISOSpec, status *v1alpha1.ISOStatus) (kept, old []v1alpha1.ISOVersion) {
	var versions []string
	for _, file := range status.History {
		if file.State != "" && !isAwaited(status, file) {
			old = append(old, file)
			continue
		}
		if !slices.Contains(versions, file.Path) {
			versions = append(versions, file.Path)
		}
		if file.Path == status.Path || slices.Index(versions, file.Path) < Retained(spec) {
			kept = append(kept, file)
		} else {
			old = append(old, file)
		}
	}
	return kept, old
}
