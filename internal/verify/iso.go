package verify

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

func (r *run) download(ctx context.Context) (string, error) {
	downloads := &iso.Cache{Client: r.Images}
	progress := func(done, total int64) { r.Progress.Transferred(StepDownload, done, total) }
	image, discard, err := downloads.Fetch(ctx, r.isoURL, "", progress)
	if err != nil {
		return "", err
	}
	r.image = image
	r.discardImage = discard
	return fmt.Sprintf("%d MiB from %s", image.Size>>20, iso.Redact(r.isoURL)), nil
}

// upload puts the ISO into the run's own directory, with the code that a pool uses.
func (r *run) upload(ctx context.Context) (string, error) {
	site, err := r.resolve(ctx, time.Hour)
	if err != nil {
		return "", err
	}
	r.record.ISODatastore = site.ISOStore.ID
	if err := r.save(ctx); err != nil {
		return "", err
	}
	r.isoFile = vsphere.File{Datastore: site.ISOStore, Path: r.isoPath()}
	target := platform.Image{Store: site.ISOStore.ID, Path: r.isoPath(), Size: r.image.Size}
	if err := r.send(ctx, target); err != nil {
		return "", err
	}
	return r.isoFile.String(), nil
}

// send is cut off by an interruption only while bytes flow. The making of the directory before that and the rename
// after it are left to end, because either could take effect after the release has looked.
func (r *run) send(interruptible context.Context, target platform.Image) error {
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	var flowing atomic.Bool
	stopIfInterrupted := func() {
		if flowing.Load() && interruptible.Err() != nil {
			cancel()
		}
	}
	stopWatching := context.AfterFunc(interruptible, stopIfInterrupted)
	defer stopWatching()

	return images.Upload(ctx, r.platform, target, r.image, func(sent, total int64) {
		flowing.Store(sent < total)
		stopIfInterrupted()
		r.Progress.Transferred(StepUpload, sent, total)
	})
}

// removeISO deletes the ISO, whole or in part, and then the run's directory.
func (r *run) removeISO(ctx context.Context) error {
	// To the platform a datastore that it cannot see holds no image, but this one may hold ours.
	inventory, err := r.vcenter.Inventory(ctx, time.Hour)
	if err != nil {
		return err
	}
	store, found := inventory.Datastore(r.record.ISODatastore)
	if !found {
		return problem.Config("DatastoreNotFound", "the account does not see the datastore %s; grant it access again", r.record.ISODatastore)
	}
	image := platform.Image{Store: store.ID, Path: r.isoPath()}
	if err := r.platform.AbortImage(ctx, image); err != nil {
		return err
	}
	err = r.platform.RemoveImage(ctx, image)
	if errors.Is(err, platform.ErrImageInUse) {
		return problem.Config("ISOInUse", "another VM, perhaps a clone, has %s in its drive, so the ISO is kept; eject it there first", image.Path)
	}
	if err != nil {
		return err
	}
	return r.vcenter.RemoveDirectory(ctx, vsphere.File{Datastore: store, Path: r.isoDirectory()})
}
