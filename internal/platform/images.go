package platform

import (
	"context"
	"io"
	"time"
)

// Image is a discovery ISO on the platform.
type Image struct {
	// Store is the ID of the place that holds it.
	Store string
	// Path ends in the digest of the content, so one path never stands for two contents.
	Path string
	Size int64
}

// Source is the content of a new image. Exactly one field is set.
type Source struct {
	// Open is called for each attempt to send the bytes.
	Open func() io.Reader
	// CopyOf is an image of the same content that the platform has already.
	CopyOf *Image
}

// Images keeps discovery ISOs where VMs can boot them. A store that no longer exists holds no image.
type Images interface {
	// HasImage reports whether the image is there with its whole size. An answer up to maxAge old will do.
	HasImage(ctx context.Context, image Image, maxAge time.Duration) (bool, error)

	// PutImage stores an image. It appears under its path only once it is whole.
	PutImage(ctx context.Context, image Image, source Source) error

	// AbortImage removes what this pool's PutImage left when it was cut off. It never touches a whole image.
	AbortImage(ctx context.Context, image Image) error

	// RemoveImage deletes an image, or returns ErrImageInUse if any VM still has it. One that is gone is no error.
	RemoveImage(ctx context.Context, image Image) error
}
