package verify

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// uploadStall is how long an upload may go without progress, including vCenter's answer at its end.
const uploadStall = 2 * time.Minute

func (r *run) download(ctx context.Context) (string, error) {
	images := &iso.Cache{Client: r.Images}
	image, discard, err := images.Fetch(ctx, r.isoURL, "", func(done, total int64) { r.Progress.Transferred(StepDownload, done, total) })
	if err != nil {
		return "", err
	}
	r.image = image
	r.discardImage = discard
	return fmt.Sprintf("%d MiB from %s", image.Size>>20, iso.Redact(r.isoURL)), nil
}

// upload puts the ISO on the datastore as a pool does: under a temporary name, which it loses once it is whole.
func (r *run) upload(interruptible context.Context) (string, error) {
	site, err := r.resolve(interruptible, time.Hour)
	if err != nil {
		return "", err
	}
	r.record.ISODatastore = site.ISOStore.ID
	if err := r.save(interruptible); err != nil {
		return "", err
	}
	paths := r.isoPaths(site.ISOStore)
	if err := r.send(interruptible, paths.partial); err != nil {
		return "", err
	}
	stored, err := r.vcenter.Size(interruptible, paths.partial, 0)
	if err != nil {
		return "", err
	}
	if stored != r.image.Size {
		return "", problem.Config("UploadIncomplete", "the datastore kept %d of the ISO's %d bytes; check its free space", max(stored, 0), r.image.Size)
	}
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	if err := r.vcenter.Rename(ctx, paths.partial, paths.whole); err != nil {
		return "", err
	}
	r.isoFile = paths.whole
	return paths.whole.String(), nil
}

// send lets the directory be made whatever happens, and from then on stops as soon as it is interrupted.
func (r *run) send(interruptible context.Context, to vsphere.File) error {
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	stalled := time.AfterFunc(uploadStall, cancel)
	defer stalled.Stop()
	err := r.vcenter.Upload(ctx, to, func() io.Reader {
		context.AfterFunc(interruptible, cancel)
		return iso.Watch(r.image.Reader(), func(sent int64) {
			stalled.Reset(uploadStall)
			r.Progress.Transferred(StepUpload, sent, r.image.Size)
		})
	}, r.image.Size)
	if err != nil && ctx.Err() != nil && interruptible.Err() == nil {
		return problem.Transient("UploadStalled", "the upload to %v made no progress for %s; check the datastore and the network to vCenter", to, uploadStall)
	}
	return err
}

// removeISO deletes the run's directory and both files that it can hold.
func (r *run) removeISO(ctx context.Context) error {
	inv, err := r.vcenter.Inventory(ctx, time.Hour)
	if err != nil {
		return err
	}
	store, found := inv.Datastore(r.record.ISODatastore)
	if !found {
		return problem.Config("DatastoreNotFound", "the account does not see the datastore %s; grant it access again", r.record.ISODatastore)
	}
	paths := r.isoPaths(store)
	for _, file := range []vsphere.File{paths.partial, paths.whole} {
		if err := r.vcenter.Remove(ctx, file); err != nil {
			return err
		}
	}
	return r.vcenter.RemoveDirectory(ctx, paths.directory)
}
