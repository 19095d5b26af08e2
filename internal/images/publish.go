package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
)

// discardTimeout bounds the removal of a file that nothing has recorded, which goes on after the step has ended.
const discardTimeout = 10 * time.Second

var errOtherUpload = errors.New("another attempt is uploading the ISO")

// pending describes content that is to become the active ISO.
func (r *refresh) pending(digest string, size int64, lastModified string) v1alpha1.PendingISO {
	version := v1alpha1.ISOVersion{
		Path:       path.Join(r.directory, digest+".iso"),
		SHA256:     digest,
		SizeBytes:  size,
		UploadedAt: status.Now(),
	}
	return v1alpha1.PendingISO{ISOVersion: version, ISOContents: r.contents, Request: r.asked.Request(), LastModified: lastModified}
}

// publish makes an ISO the active one in the first store that takes it. The failure of the last is the step's.
func (r *refresh) publish(ctx context.Context, pending v1alpha1.PendingISO, put putFunc) (string, error) {
	stores := slices.DeleteFunc(r.soundFirst(), func(store platform.Store) bool { return store.Fault != nil })
	if len(stores) == 0 {
		return "", r.stores[0].Fault
	}
	var err error
	for i, store := range stores {
		pending.Datastore = store.ID
		err = r.publishIn(ctx, pending, put)
		if !blamesStore(ctx, err) || i == len(stores)-1 {
			break
		}
		if err := r.shelvePending(ctx, pending.ISOVersion, err); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%s (%d MiB) is the active ISO", pending.Path, pending.SizeBytes>>20), err
}

// publishIn records the intent, has put store the image unless it is there already, and makes it the active one.
func (r *refresh) publishIn(ctx context.Context, pending v1alpha1.PendingISO, put putFunc) error {
	if err := r.clearAbandoned(ctx, pending.Datastore); err != nil {
		return err
	}
	if err := r.recordPending(ctx, pending); err != nil {
		return err
	}
	existed, err := r.putUnlessWhole(ctx, pending.ISOVersion, put)
	if err != nil {
		return err
	}
	err = r.activate(ctx, pending)
	// No pool has the file on record then, so nothing would ever prune it.
	unrecorded := errors.Is(err, step.ErrPoolGone) || errors.Is(err, errOtherUpload)
	if unrecorded && !existed {
		return errors.Join(err, r.discard(ctx, r.image(pending.ISOVersion)))
	}
	return err
}

func (r *refresh) putUnlessWhole(ctx context.Context, file v1alpha1.ISOVersion, put putFunc) (existed bool, err error) {
	existed, err = r.isWhole(ctx, file)
	if err == nil && !existed {
		err = put(r.image(file))
	}
	return existed, ofStore(err)
}

// discard removes a file that nothing has recorded.
func (r *refresh) discard(ctx context.Context, image platform.Image) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	return r.platform.RemoveImage(ctx, image)
}

func (r *refresh) recordPending(ctx context.Context, pending v1alpha1.PendingISO) error {
	return r.write(ctx, func(pool *hub.Pool) error {
		if pool.DeletionTimestamp != nil {
			return step.ErrPoolGone
		}
		if pool.Status.ISO.Pending != nil {
			return errOtherUpload
		}
		pool.Status.ISO.Pending = &pending
		return nil
	})
}

func (r *refresh) activate(ctx context.Context, pending v1alpha1.PendingISO) error {
	err := r.write(ctx, func(pool *hub.Pool) error {
		cache := &pool.Status.ISO
		stillPending := cache.Pending != nil && cache.Pending.Path == pending.Path
		if !stillPending && cache.Path != pending.Path {
			return errOtherUpload
		}
		setActive(cache, pending)
		r.markSound(pool, pending.Datastore)
		cache.URL = iso.Redact(r.InfraEnv.Status.ISODownloadURL)
		cache.URLHash = r.asked.URLHash
		cache.SignalHandled = r.asked.Status.SignalReceived
		cache.ForceRefreshToken = cmp.Or(r.asked.ForceToken, cache.ForceRefreshToken)
		r.markCurrent(pool)
		return nil
	})
	if err == nil {
		r.Status.Events.Event(r.Pool.Object, corev1.EventTypeNormal, "ISORefreshed", "new VMs boot "+pending.Path)
	}
	return err
}

func setActive(cache *v1alpha1.ISOStatus, pending v1alpha1.PendingISO) {
	older := slices.DeleteFunc(cache.History, sameFileAs(pending.ISOVersion))
	cache.History = append([]v1alpha1.ISOVersion{pending.ISOVersion}, older...)
	cache.Datastore = pending.Datastore
	cache.Path = pending.Path
	cache.SHA256 = pending.SHA256
	cache.SizeBytes = pending.SizeBytes
	cache.UploadedAt = pending.UploadedAt
	cache.LastModified = pending.LastModified
	cache.ISOContents = pending.ISOContents
	cache.Pending = nil
}

// resume activates an interrupted upload that is whole and still wanted, and otherwise clears it away.
func (r *refresh) resume(ctx context.Context) (activated bool, err error) {
	pending := r.Pool.Status.ISO.Pending
	if pending == nil {
		return false, nil
	}
	whole, err := r.settleUpload(ctx, pending.ISOVersion)
	othersWait := len(r.stores) > 1 || !r.usesStore(r.image(pending.ISOVersion).Store)
	if blamesStore(ctx, err) && othersWait {
		return false, r.shelvePending(ctx, pending.ISOVersion, err)
	}
	if err != nil {
		return false, err
	}
	if whole && pending.Request == r.asked.Request() {
		return true, r.activate(ctx, *pending)
	}
	return false, r.write(ctx, func(pool *hub.Pool) error {
		cache := &pool.Status.ISO
		cache.Pending = nil
		// At the end of the history, the file is pruned like any old one.
		if whole && !slices.ContainsFunc(cache.History, sameFileAs(pending.ISOVersion)) {
			cache.History = append(cache.History, pending.ISOVersion)
		}
		return nil
	})
}

// settleUpload removes what is partial of an interrupted upload, and reports whether the file is whole.
func (r *refresh) settleUpload(ctx context.Context, file v1alpha1.ISOVersion) (bool, error) {
	if err := r.platform.AbortImage(ctx, r.image(file)); err != nil {
		return false, ofStore(err)
	}
	whole, err := r.isWhole(ctx, file)
	return whole, ofStore(err)
}
