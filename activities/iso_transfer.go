package activities

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// uploadStall is how long an upload may go without progress, including vCenter's answer at its end.
const uploadStall = 2 * time.Minute

// TransferISO downloads and verifies the ISO, uploads it under a temporary name, renames it and makes it the active one.
func (a *Activities) TransferISO(ctx context.Context, check ISOCheck) (Outcome, error) {
	return a.refreshStep(ctx, check.Pool, func(r *refresh) (Outcome, error) {
		if resumed, err := r.resume(ctx); err != nil || resumed {
			return Outcome{Done, "completed the upload of an earlier attempt"}, err
		}
		if r.Pool.Status.ISO.SHA256 != check.Active && r.asked.Current() && !r.asked.Forced() {
			return done("an earlier attempt has replaced the ISO")
		}
		shareable := check.LastModified
		if r.asked.Forced() {
			shareable = ""
		}
		if source, ok := r.peerCopy(ctx, shareable); ok {
			from, _ := r.file(source)
			return r.publish(ctx, source.SHA256, source.SizeBytes, shareable, func(to vsphere.File) error { return r.vcenter.Copy(ctx, from, to) })
		}
		if err := r.write(ctx, func(pool *poolResource) error {
			if !r.asked.Current() && r.conditions(pool).Failure(v1alpha1.ConditionISOReady).Reason == "" {
				r.conditions(pool).Unknown(v1alpha1.ConditionISOReady, "Transferring", "fetching the discovery ISO; see status.iso.progress")
			}
			return nil
		}); err != nil {
			return Outcome{}, err
		}
		progress, stop := r.showProgress(ctx, "Downloading")
		image, release, err := a.Images.Fetch(ctx, r.InfraEnv.Status.ISODownloadURL, shareable, progress)
		stop()
		if err != nil {
			return Outcome{}, err
		}
		defer release()
		return r.publish(ctx, image.SHA256, image.Size, image.LastModified, func(to vsphere.File) error { return r.upload(ctx, image, to) })
	})
}

// partial is the temporary name of a file. Pools that share a directory and a download each have their own.
func partial(pool *poolResource, file vsphere.File) vsphere.File {
	file.Path += "." + plan.Hash(pool.Namespace + "/" + pool.Name)[:8] + ".part"
	return file
}

// resume finishes an interrupted upload if it got as far as the rename, and otherwise clears it away.
func (r *refresh) resume(ctx context.Context) (finished bool, err error) {
	pending := r.Pool.Status.ISO.Pending
	if pending == nil {
		return false, nil
	}
	if file, ok := r.file(pending.ISOVersion); ok {
		if err := r.vcenter.Remove(ctx, partial(r.Pool, file)); err != nil {
			return false, err
		}
	}
	whole, err := r.whole(ctx, pending.ISOVersion)
	if err != nil {
		return false, err
	}
	if whole && pending.Request == r.asked.Request() {
		return true, r.activate(ctx, *pending)
	}
	return false, r.write(ctx, func(pool *poolResource) error {
		s := &pool.Status.ISO
		if s.Pending = nil; whole && !slices.ContainsFunc(s.History, sameFile(pending.ISOVersion)) {
			s.History = append(s.History, pending.ISOVersion) // to be pruned
		}
		return nil
	})
}

func sameFile(a v1alpha1.ISOVersion) func(v1alpha1.ISOVersion) bool {
	return func(b v1alpha1.ISOVersion) bool {
		return a.Path == b.Path && (a.Datastore == b.Datastore || a.Datastore == "" || b.Datastore == "")
	}
}

// peerCopy finds the same content in another pool's cache on this vCenter. Any doubt just means a download.
func (r *refresh) peerCopy(ctx context.Context, lastModified string) (v1alpha1.ISOVersion, bool) {
	var pools v1alpha1.VsphereAgentPoolList
	if lastModified == "" || r.Hub.Cache.List(ctx, &pools) != nil {
		return v1alpha1.ISOVersion{}, false
	}
	for i := range pools.Items {
		if peer := &pools.Items[i].Status.ISO; peer.URLHash == r.asked.URLHash && peer.LastModified == lastModified {
			if whole, _ := r.whole(ctx, activeVersion(peer)); whole {
				return activeVersion(peer), true
			}
		}
	}
	return v1alpha1.ISOVersion{}, false
}

// publish records the intent, has put write the temporary file, and gives that its final name only once it is whole.
func (r *refresh) publish(ctx context.Context, digest string, size int64, lastModified string, put func(vsphere.File) error) (Outcome, error) {
	pending := v1alpha1.PendingISO{
		ISOVersion: v1alpha1.ISOVersion{Datastore: r.store.ID, Path: path.Join(r.dir, digest+".iso"), SHA256: digest, SizeBytes: size, UploadedAt: status.Now()},
		Request:    r.asked.Request(), LastModified: lastModified,
	}
	if err := r.write(ctx, func(pool *poolResource) error {
		if pool.DeletionTimestamp != nil {
			return poolGone
		}
		if pool.Status.ISO.Pending != nil {
			return errOtherUpload
		}
		pool.Status.ISO.Pending = &pending
		return nil
	}); err != nil {
		return Outcome{}, err
	}
	exists, err := r.whole(ctx, pending.ISOVersion)
	if err != nil {
		return Outcome{}, err
	}
	file := vsphere.File{Datastore: r.store, Path: pending.Path}
	if !exists {
		if err := r.place(ctx, file, size, put); err != nil {
			return Outcome{}, errors.Join(err, r.discard(ctx, partial(r.Pool, file)))
		}
	}
	err = r.activate(ctx, pending)
	if !exists && (errors.Is(err, poolGone) || errors.Is(err, errOtherUpload)) { // nothing will ever prune this file
		err = errors.Join(err, r.discard(ctx, file))
	}
	return Outcome{Done, fmt.Sprintf("%s (%d MiB) is the active ISO", pending.Path, size>>20)}, err
}

var errOtherUpload = errors.New("another attempt is uploading the ISO")

func (r *refresh) discard(ctx context.Context, file vsphere.File) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return r.vcenter.Remove(ctx, file)
}

func (r *refresh) place(ctx context.Context, file vsphere.File, size int64, put func(vsphere.File) error) error {
	temporary := partial(r.Pool, file)
	if err := put(temporary); err != nil {
		return err
	}
	stored, err := r.vcenter.Size(ctx, temporary, 0)
	if err != nil {
		return err
	}
	if stored != size {
		return problem.Config("UploadIncomplete", "the datastore kept %d of the ISO's %d bytes; check its free space", max(stored, 0), size)
	}
	return r.vcenter.Rename(ctx, temporary, file)
}

func (r *refresh) upload(ctx context.Context, image *iso.Image, to vsphere.File) error {
	progress, stop := r.showProgress(ctx, "Uploading")
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(uploadStall, cancel)
	defer stalled.Stop()
	return r.vcenter.Upload(ctx, to, func() io.Reader {
		return iso.Watch(image.Reader(), func(sent int64) {
			stalled.Reset(uploadStall)
			progress(sent, image.Size)
		})
	}, image.Size)
}

func (r *refresh) activate(ctx context.Context, pending v1alpha1.PendingISO) error {
	err := r.write(ctx, func(pool *poolResource) error {
		s, version := &pool.Status.ISO, pending.ISOVersion
		if (s.Pending == nil || s.Pending.Path != pending.Path) && s.Path != pending.Path {
			return errOtherUpload
		}
		s.History = append([]v1alpha1.ISOVersion{version}, slices.DeleteFunc(s.History, sameFile(version))...)
		s.Path, s.SHA256, s.SizeBytes, s.UploadedAt, s.Pending = version.Path, version.SHA256, version.SizeBytes, version.UploadedAt, nil
		s.URL, s.URLHash, s.LastModified = iso.Redact(r.InfraEnv.Status.ISODownloadURL), r.asked.URLHash, pending.LastModified
		s.SignalHandled = r.asked.Pool.Status.ISO.SignalReceived
		if token := r.asked.Pool.Annotations[v1alpha1.AnnotationForceISORefresh]; token != "" {
			s.ForceRefreshToken = token
		}
		r.succeed(pool)
		return nil
	})
	if err == nil {
		r.Status.Events.Event(r.Pool, corev1.EventTypeNormal, "ISORefreshed", "new VMs boot "+pending.Path)
	}
	return err
}

// showProgress mirrors a transfer to the heartbeat and the pool, from a goroutine, until stop returns.
func (r *refresh) showProgress(ctx context.Context, step string) (_ iso.Progress, stop func()) {
	var sent, total atomic.Int64
	quit, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		for {
			select {
			case <-quit:
				return
			case <-time.After(time.Second):
			}
			progress := &v1alpha1.ISOProgress{Step: step, Bytes: sent.Load(), TotalBytes: total.Load()}
			currentPulse(ctx).Store(&pulse{Progress: fmt.Sprintf("%s: %d of %d MiB", step, progress.Bytes>>20, progress.TotalBytes>>20)})
			if err := r.write(ctx, func(pool *poolResource) error { pool.Status.ISO.Progress = progress; return nil }); err != nil {
				log.FromContext(ctx).V(1).Info("Could not show the transfer's progress", "error", err.Error())
			}
		}
	}()
	return func(done, all int64) { sent.Store(done); total.Store(all) }, func() { close(quit); <-finished }
}
