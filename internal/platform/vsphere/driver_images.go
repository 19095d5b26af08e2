package vsphere

import (
	"context"
	"errors"
	"time"

	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// discardTimeout bounds the removal of a failed upload, which goes on after its caller has given up.
const discardTimeout = 10 * time.Second

// file returns an image's file, or nil if its datastore is gone.
func (d *poolDriver) file(ctx context.Context, image platform.Image) (*File, error) {
	inv, err := d.session.Inventory(ctx, oldInventory)
	if err != nil {
		return nil, err
	}
	store, found := inv.Datastore(image.Store)
	if !found {
		return nil, nil
	}
	return &File{Datastore: store, Path: image.Path}, nil
}

// partial is the name under which a file is uploaded. Pools that share a directory each have their own.
func (d *poolDriver) partial(file File) File {
	poolHash := digest.Short(d.pool.Key().String())[:8]
	file.Path += "." + poolHash + ".part"
	return file
}

func (d *poolDriver) HasImage(ctx context.Context, image platform.Image, maxAge time.Duration) (bool, error) {
	file, err := d.file(ctx, image)
	if err != nil || file == nil {
		return false, err
	}
	size, err := d.session.Size(ctx, *file, maxAge)
	if err != nil {
		return false, err
	}
	return size == image.Size, nil
}

func (d *poolDriver) PutImage(ctx context.Context, image platform.Image, source platform.Source) error {
	file, err := d.fileOnExistingStore(ctx, image)
	if err != nil {
		return err
	}
	err = d.putWhole(ctx, file, image.Size, source)
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	return errors.Join(err, d.session.Remove(ctx, d.partial(file)))
}

// fileOnExistingStore is file for an image whose datastore must exist.
func (d *poolDriver) fileOnExistingStore(ctx context.Context, image platform.Image) (File, error) {
	file, err := d.file(ctx, image)
	if err != nil {
		return File{}, err
	}
	if file == nil {
		return File{}, problem.Config("DatastoreNotFound", "the account no longer sees the datastore %s; grant it access again", image.Store)
	}
	return *file, nil
}

// putWhole writes a file under its temporary name, and renames it once the datastore has all of it.
func (d *poolDriver) putWhole(ctx context.Context, file File, size int64, source platform.Source) error {
	partial := d.partial(file)
	if err := d.write(ctx, partial, size, source); err != nil {
		return err
	}
	stored, err := d.session.Size(ctx, partial, 0)
	if err != nil {
		return err
	}
	if stored != size {
		return problem.Config(reasonUploadIncomplete, "the datastore kept %d of the ISO's %d bytes; check its free space", max(stored, 0), size)
	}
	return d.session.Rename(ctx, partial, file)
}

func (d *poolDriver) write(ctx context.Context, to File, size int64, source platform.Source) error {
	if source.CopyOf == nil {
		return d.session.Upload(ctx, to, source.Open, size)
	}
	from, err := d.fileOnExistingStore(ctx, *source.CopyOf)
	if err != nil {
		return err
	}
	inv, err := d.session.Inventory(ctx, oldInventory)
	if err != nil {
		return err
	}
	if inv.areApart(from.Datastore, to.Datastore) {
		return d.session.Relay(ctx, from, to, size)
	}
	return d.session.Copy(ctx, from, to)
}

// fileToRemove is file, but refuses a datastore that is inaccessible. A file that is not found there may still exist.
func (d *poolDriver) fileToRemove(ctx context.Context, image platform.Image) (*File, error) {
	file, err := d.file(ctx, image)
	if err != nil || file == nil {
		return nil, err
	}
	inv, err := d.session.Inventory(ctx, oldInventory)
	if err != nil {
		return nil, err
	}
	if inv.isInaccessible(file.Datastore) {
		return nil, problem.Transient("VCenterError", "cannot delete %v, because the datastore is inaccessible; mend that", file)
	}
	return file, nil
}

func (d *poolDriver) AbortImage(ctx context.Context, image platform.Image) error {
	file, err := d.fileToRemove(ctx, image)
	if err != nil || file == nil {
		return err
	}
	return d.session.Remove(ctx, d.partial(*file))
}

func (d *poolDriver) RemoveImage(ctx context.Context, image platform.Image) error {
	file, err := d.fileToRemove(ctx, image)
	if err != nil || file == nil {
		return err
	}
	attached, err := d.session.Attached(ctx, *file)
	if err != nil {
		return err
	}
	if attached {
		return platform.ErrImageInUse
	}
	return d.session.Remove(ctx, *file)
}
