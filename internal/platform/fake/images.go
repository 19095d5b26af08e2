package fake

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

func (p poolView) HasImage(ctx context.Context, image platform.Image, _ time.Duration) (has bool, err error) {
	err = p.cloud.read(ctx, Call{Method: "HasImage"}, func() error {
		has = p.cloud.hasImage(image)
		return nil
	})
	return has, err
}

func (c *Cloud) hasImage(image platform.Image) bool {
	size, exists := c.images[image.Path]
	return exists && image.Store == ImageStore && size == image.Size
}

func (p poolView) PutImage(ctx context.Context, image platform.Image, source platform.Source) error {
	c := p.cloud
	var received int64
	var readErr error
	if source.CopyOf == nil {
		received, readErr = io.Copy(io.Discard, source.Open())
	}
	return c.change(ctx, Call{Method: "PutImage"}, func() error {
		if image.Store != ImageStore {
			return problem.Config("ImageStoreNotFound", "there is no image store %s", image.Store)
		}
		if source.CopyOf != nil {
			received = c.images[source.CopyOf.Path]
		}
		if readErr != nil || received != image.Size {
			c.partials[p.uploadOf(image)] = true
			return problem.Config("UploadIncomplete", "the platform kept %d of the ISO's %d bytes", received, image.Size)
		}
		delete(c.partials, p.uploadOf(image))
		c.images[image.Path] = image.Size
		return nil
	})
}

func (p poolView) uploadOf(image platform.Image) upload {
	return upload{pool: p.pool.Key(), path: image.Path}
}

func (p poolView) AbortImage(ctx context.Context, image platform.Image) error {
	return p.cloud.change(ctx, Call{Method: "AbortImage"}, func() error {
		delete(p.cloud.partials, p.uploadOf(image))
		return nil
	})
}

func (p poolView) RemoveImage(ctx context.Context, image platform.Image) error {
	c := p.cloud
	return c.change(ctx, Call{Method: "RemoveImage"}, func() error {
		if image.Store != ImageStore {
			return nil
		}
		if slices.ContainsFunc(c.vms, func(vm *VM) bool { return vm.Image == image.Path }) {
			return platform.ErrImageInUse
		}
		delete(c.images, image.Path)
		return nil
	})
}
