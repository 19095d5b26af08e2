package images

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

// uploadStall is how long an upload may go without progress, including the platform's answer at its end.
const uploadStall = 2 * time.Minute

// Transfer downloads and verifies the ISO, puts it on the platform, and makes it the active one.
func (c Cache) Transfer(ctx context.Context, key hub.PoolKey, download Download) (string, error) {
	return c.run(ctx, key, func(r *refresh) (string, error) { return r.transfer(ctx, download) })
}

func (r *refresh) transfer(ctx context.Context, download Download) (string, error) {
	if download.CopyOnly {
		return "tried each datastore that lacked the ISO", r.copyAround(ctx)
	}
	note, err := r.replace(ctx, download)
	// After a failure the last good ISO stays in use, so the stores that lack it need that one.
	if err == nil || (step.Failed(err) && ctx.Err() == nil) {
		err = cmp.Or(err, r.copyAround(ctx))
	}
	return note, err
}

// replace makes a new ISO the active one.
func (r *refresh) replace(ctx context.Context, download Download) (string, error) {
	resumed, err := r.resume(ctx)
	if err != nil || resumed {
		return "completed the upload of an earlier attempt", err
	}
	if r.Pool.Status.ISO.SHA256 != download.Replaces && r.asked.Current() && !r.asked.Forced() {
		return "an earlier attempt has replaced the ISO", nil
	}
	// Pools share content of the same date, but a forced refresh asks for a download of its own. So does a pool with
	// static addresses, because what an ISO holds can be proven only around its download.
	sharedDate := download.LastModified
	if r.asked.Forced() || r.hasSlots() {
		sharedDate = ""
	}
	r.contents.Recipe, err = r.recipe(ctx)
	if err != nil {
		return "", err
	}
	peer := r.findPeerCopy(ctx, sharedDate)
	if peer == nil {
		return r.downloadAndPublish(ctx, sharedDate)
	}
	return r.copyFromPeer(ctx, *peer, sharedDate)
}

// copyFromPeer publishes another pool's ISO. If that fails it downloads one, because the source may be at fault.
func (r *refresh) copyFromPeer(ctx context.Context, peer v1alpha1.ISOVersion, sharedDate string) (string, error) {
	note, err := r.publish(ctx, r.pending(peer.SHA256, peer.SizeBytes, sharedDate), func(target platform.Image) error {
		return r.platform.PutImage(ctx, target, platform.Source{CopyOf: new(r.image(peer))})
	})
	if !blamesStore(ctx, err) {
		return note, err
	}
	resumed, err := r.resume(ctx)
	if err != nil || resumed {
		return note, err
	}
	return r.downloadAndPublish(ctx, sharedDate)
}

// findPeerCopy finds the same content among another pool's ISOs on this platform. Any doubt just means a download.
func (r *refresh) findPeerCopy(ctx context.Context, lastModified string) *v1alpha1.ISOVersion {
	if lastModified == "" {
		return nil
	}
	pools, err := r.Pool.Kind.ListPools(ctx, r.Hub.Cache, client.MatchingFields{hub.IndexISO: r.asked.URLHash})
	if err != nil {
		return nil
	}
	for _, pool := range pools {
		peer := &pool.Status.ISO
		if peer.URLHash != r.asked.URLHash || peer.LastModified != lastModified {
			continue
		}
		version := activeVersion(peer)
		whole, _ := r.isWhole(ctx, version)
		if whole {
			return &version
		}
	}
	return nil
}

func (r *refresh) downloadAndPublish(ctx context.Context, sharedDate string) (string, error) {
	// While the active ISO is still good, the pool stays ready during the transfer.
	if !r.asked.AsGoodAsCurrent() {
		err := r.write(ctx, func(pool *hub.Pool) error {
			pool.Status.ISO.CheckedGeneration = 0
			r.conditions(pool).UnderWay(v1alpha1.ConditionISOReady, "Transferring", "fetching the discovery ISO; see status.iso.progress")
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	slotsBefore, err := r.slotsNow(ctx)
	if err != nil {
		return "", err
	}
	progress, stopShowing := r.showProgress(ctx, "Downloading")
	content, release, err := r.Downloads.Fetch(ctx, r.InfraEnv.Status.ISODownloadURL, sharedDate, progress)
	stopShowing()
	if err != nil {
		return "", err
	}
	defer release()
	r.contents.Slots, err = r.prove(ctx, slotsBefore)
	if err != nil {
		return "", err
	}
	upload := func(target platform.Image) error {
		progress, stopShowing := r.showProgress(ctx, "Uploading")
		defer stopShowing()
		return Upload(ctx, r.platform, target, content, progress)
	}
	note, err := r.publish(ctx, r.pending(content.SHA256, content.Size, content.LastModified), upload)
	if err != nil {
		return note, err
	}
	return note, r.spread(ctx, upload)
}

// Upload puts a downloaded ISO on the platform, and gives up if that makes no progress.
func Upload(ctx context.Context, store platform.Images, target platform.Image, content *iso.Image, progress iso.Progress) error {
	uploading, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(uploadStall, cancel)
	defer stalled.Stop()
	open := func() io.Reader {
		return iso.Watch(content.Reader(), func(sent int64) {
			stalled.Reset(uploadStall)
			progress(sent, content.Size)
		})
	}
	err := store.PutImage(uploading, target, platform.Source{Open: open})
	if err != nil && uploading.Err() != nil && ctx.Err() == nil {
		return problem.Transient("UploadStalled", "the upload of %s to %s made no progress for %v; check that store and the network to it",
			target.Path, target.Store, uploadStall)
	}
	return err
}

// showProgress mirrors a transfer to the heartbeat and to the pool each second, until stop returns.
func (r *refresh) showProgress(ctx context.Context, stage string) (report iso.Progress, stop func()) {
	var done, total atomic.Int64
	show := func() {
		progress := &v1alpha1.ISOProgress{Step: stage, Bytes: done.Load(), TotalBytes: total.Load()}
		step.SetHeartbeat(ctx, step.Heartbeat{Progress: fmt.Sprintf("%s: %d of %d MiB", stage, progress.Bytes>>20, progress.TotalBytes>>20)})
		err := r.write(ctx, func(pool *hub.Pool) error {
			pool.Status.ISO.Progress = progress
			return nil
		})
		if err != nil {
			log.FromContext(ctx).V(1).Info("Could not show the transfer's progress", "error", err.Error())
		}
	}
	// Stopping does not cancel a write that is under way, whose outcome would then be unknown.
	showing, stopShowing := context.WithCancel(ctx)
	var shower sync.WaitGroup
	// The pause starts when a write has ended, so that a pass gets its turn at the status on a slow API server too.
	shower.Go(func() { wait.UntilWithContext(showing, func(context.Context) { show() }, time.Second) })
	report = func(bytes, totalBytes int64) {
		done.Store(bytes)
		total.Store(totalBytes)
	}
	return report, func() {
		stopShowing()
		shower.Wait()
	}
}
