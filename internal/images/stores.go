package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// storeError marks the failure of a call about one store, which says nothing about the others.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func ofStore(err error) error {
	if err == nil {
		return nil
	}
	return storeError{err}
}

// blamesStore reports whether the work may go on in other stores. A cancelled call is no store's fault.
func blamesStore(ctx context.Context, err error) bool {
	_, marked := errors.AsType[storeError](err)
	return marked && ctx.Err() == nil
}

// tracksCopies reports whether failure domains have stores of their own, or a store that was left still has files or failures.
func (r *refresh) tracksCopies() bool {
	cache := &r.Pool.Status.ISO
	if len(r.stores) > 1 || r.stores[0].ID != r.store || len(cache.DatastoreFailures) > 0 {
		return true
	}
	if cache.Path != "" && !r.usesStore(r.image(activeVersion(cache)).Store) {
		return true
	}
	seen := map[string]bool{}
	for _, file := range cache.History {
		if file.State != "" || seen[file.Path] || !r.usesStore(r.image(file).Store) {
			return true
		}
		seen[file.Path] = true
	}
	return false
}

func (r *refresh) usesStore(id string) bool {
	return slices.ContainsFunc(r.stores, func(store platform.Store) bool { return store.ID == id })
}

// rulesOf judges a newer status than the one that the step began with.
func (r *refresh) rulesOf(pool *hub.Pool) plan.ISO {
	rules := r.asked
	rules.Status = &pool.Status.ISO
	return rules
}

// soundFirst returns the stores with those that have failed at the end, so that they hold no other up.
func (r *refresh) soundFirst() []platform.Store {
	var sound, failed []platform.Store
	for _, store := range r.stores {
		if store.Fault == nil && r.rulesOf(r.Pool).StoreFailure(store.ID) == nil {
			sound = append(sound, store)
		} else {
			failed = append(failed, store)
		}
	}
	return append(sound, failed...)
}

// dueStores leaves out the stores that rest after a failure, unless all do.
func (r *refresh) dueStores() []platform.Store {
	due := slices.DeleteFunc(r.soundFirst(), func(store platform.Store) bool { return r.rulesOf(r.Pool).StoreRests(store.ID, time.Now()) })
	if len(due) == 0 {
		return r.stores
	}
	return due
}

// markFailing records a store's fault, and when it is tried again.
func (r *refresh) markFailing(pool *hub.Pool, store platform.Store, fault error) {
	failure := v1alpha1.ISODatastoreFailure{
		Datastore:  store.ID,
		Reason:     problem.Of(fault).Reason,
		Message:    r.explain(store, fault),
		ISOFailure: r.rulesOf(pool).StoreFailed(store.ID, time.Now()),
	}
	r.markSound(pool, store.ID)
	cache := &pool.Status.ISO
	cache.DatastoreFailures = append(cache.DatastoreFailures, failure)
	slices.SortFunc(cache.DatastoreFailures, func(a, b v1alpha1.ISODatastoreFailure) int { return cmp.Compare(a.Datastore, b.Datastore) })
}

// explain gives the effect, the cause and the remedy of a store's fault.
func (r *refresh) explain(store platform.Store, fault error) string {
	// Several of these share one condition.
	const causeLimit = 500
	cause := problem.Clip(problem.Of(fault).Message, causeLimit)
	remedy := "Mend the datastore or free some space on it"
	if failed, isCopy := errors.AsType[copyError](fault); isCopy {
		cause = "the copy from " + r.nameOf(failed.source) + " has failed: " + cause
		remedy = "Either datastore may be at fault, so a download is tried if this goes on. Check both"
	}
	return fmt.Sprintf("the ISO datastore %s has no usable copy of the ISO, so no VM is made in %s: %s. %s, or give those failure domains "+
		"another isoDatastore, or cordon them", r.nameOf(store.ID), problem.List(store.Domains), cause, remedy)
}

// nameOf is what people call the store with an ID.
func (r *refresh) nameOf(id string) string {
	for _, store := range r.stores {
		if store.ID == id {
			return cmp.Or(store.Name, id)
		}
	}
	return id
}

// markSound forgets a store's fault.
func (*refresh) markSound(pool *hub.Pool, store string) {
	cache := &pool.Status.ISO
	cache.DatastoreFailures = slices.DeleteFunc(cache.DatastoreFailures, func(failure v1alpha1.ISODatastoreFailure) bool {
		return failure.Datastore == store
	})
}

// showFailingStores keeps the condition in step with the recorded faults.
func (r *refresh) showFailingStores(pool *hub.Pool) {
	var finding plan.Finding
	var messages []string
	for _, failure := range pool.Status.ISO.DatastoreFailures {
		finding.Reason = cmp.Or(finding.Reason, failure.Reason)
		messages = append(messages, failure.Message)
	}
	finding.Message = strings.Join(messages, "; ")
	r.conditions(pool).While(v1alpha1.ConditionISOCopyFailing, finding)
}

// ForgetFailuresIfClosed drops the stores' faults once no failure domain is active. No refresh runs then, so a pass calls it.
func ForgetFailuresIfClosed(pool *hub.Pool) {
	if pool.AllDomainsClosed() {
		pool.Status.ISO.DatastoreFailures = nil
		status.OfPool(pool).Remove(v1alpha1.ConditionISOCopyFailing)
	}
}
