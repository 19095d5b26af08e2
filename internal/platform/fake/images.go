package fake

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Store is an image store beside ImageStore, or the state of that. A failure domain names it by its ID.
type Store struct {
	// Full fails each upload. Dead fails every call, and Check says so if Reported is set too.
	Full, Dead, Reported bool
	// Unreadable fails each copy from the store, although it shows its images.
	Unreadable bool
}

func (s Store) canBeRead() bool { return !s.Dead && !s.Unreadable }

// File is what Images, DropImage and a VM call an image. In ImageStore that is just its path.
func File(store, path string) string {
	if store == ImageStore {
		return path
	}
	return "[" + store + "] " + path
}

func fileOf(image platform.Image) string { return File(image.Store, image.Path) }

func deadStore(id string) error {
	return problem.Transient("PlatformError", "the store %s does not answer", id)
}

// stores gives each failure domain of a vSphere pool the store that it names. The pool's own is ImageStore, unless it
// names another that the cloud has.
func (p poolView) stores() platform.Site {
	site := platform.Site{ImageStore: ImageStore}
	resource, ok := p.pool.Object.(*v1alpha1.VsphereAgentPool)
	if !ok {
		return site
	}
	if _, exists := p.cloud.Stores[resource.Spec.VSphere.ISODatastore]; exists {
		site.ImageStore = resource.Spec.VSphere.ISODatastore
	}
	if !hub.HasOwnISODatastores(&resource.Spec) {
		return site
	}
	for _, domain := range resource.Spec.VSphere.FailureDomains {
		id := cmp.Or(domain.ISODatastore, site.ImageStore)
		store := platform.Store{ID: id, Name: id}
		if state := p.cloud.Stores[id]; state.Dead && state.Reported {
			store.Fault = deadStore(id)
		}
		if !hub.IsClosed(domain.State) {
			site.AddStore(domain.Name, store)
		}
	}
	return site
}

func (p poolView) HasImage(ctx context.Context, image platform.Image, _ time.Duration) (has bool, err error) {
	err = p.cloud.read(ctx, Call{Method: "HasImage", Store: image.Store}, func() error {
		size, exists := p.cloud.images[fileOf(image)]
		has = exists && size == image.Size
		return nil
	})
	return has, err
}

func (p poolView) PutImage(ctx context.Context, image platform.Image, source platform.Source) error {
	c := p.cloud
	var received int64
	var readErr error
	if source.CopyOf == nil {
		received, readErr = io.Copy(io.Discard, source.Open())
	}
	return c.change(ctx, Call{Method: "PutImage", Store: image.Store}, func() error {
		store, exists := c.Stores[image.Store]
		if !exists {
			return problem.Config("ImageStoreNotFound", "there is no image store %s", image.Store)
		}
		if source.CopyOf != nil && c.Stores[source.CopyOf.Store].canBeRead() {
			received = c.images[fileOf(*source.CopyOf)]
		}
		if store.Full {
			received = 0
		}
		if readErr != nil || received != image.Size {
			c.partials[p.uploadOf(image)] = true
			return problem.Config("UploadIncomplete", "the platform kept %d of the ISO's %d bytes", received, image.Size)
		}
		delete(c.partials, p.uploadOf(image))
		c.images[fileOf(image)] = image.Size
		return nil
	})
}

func (p poolView) uploadOf(image platform.Image) upload {
	return upload{pool: p.pool.Key(), path: fileOf(image)}
}

func (p poolView) AbortImage(ctx context.Context, image platform.Image) error {
	return p.cloud.change(ctx, Call{Method: "AbortImage", Store: image.Store}, func() error {
		delete(p.cloud.partials, p.uploadOf(image))
		return nil
	})
}

func (p poolView) RemoveImage(ctx context.Context, image platform.Image) error {
	c := p.cloud
	return c.change(ctx, Call{Method: "RemoveImage", Store: image.Store}, func() error {
		if slices.ContainsFunc(c.vms, func(vm *VM) bool { return vm.Image == fileOf(image) }) {
			return platform.ErrImageInUse
		}
		delete(c.images, fileOf(image))
		return nil
	})
}
