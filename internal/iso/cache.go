package iso

import (
	"context"
	"sync"
	"time"
)

// keepFor is how long a download is kept for other pools of the same InfraEnv.
const keepFor = 30 * time.Second

// Cache lets the pools that want the same content at about the same time share one download. Unlike singleflight,
// it keeps the result until its last user is done, and a caller that gives up does not fail the others.
type Cache struct {
	Client

	mu        sync.Mutex
	downloads map[content]*sharedDownload
}

// content identifies what an address serves at one date.
type content struct{ address, lastModified string }

type sharedDownload struct {
	// turn is held by the one user that may read or set image.
	turn  chan struct{}
	image *Image
	// users is guarded by the cache's mutex.
	users int
}

// Fetch returns the ISO at address, and a function to call when done with it. lastModified is what
// Check returned; if it is empty, the download is the caller's own.
func (c *Cache) Fetch(ctx context.Context, address, lastModified string, progress Progress) (*Image, func(), error) {
	if lastModified == "" {
		image, err := c.download(ctx, address, progress)
		if err != nil {
			return nil, nil, err
		}
		return image, image.discard, nil
	}
	key := content{address: address, lastModified: lastModified}
	shared := c.join(key)
	leave := func() { c.leave(key, shared) }
	image, err := c.downloadOnce(ctx, shared, address, progress)
	if err != nil {
		leave()
		return nil, nil, err
	}
	return image, func() { time.AfterFunc(keepFor, leave) }, nil
}

// downloadOnce waits for its turn, and downloads the ISO unless an earlier user has.
func (c *Cache) downloadOnce(ctx context.Context, shared *sharedDownload, address string, progress Progress) (*Image, error) {
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if shared.image != nil {
		return shared.image, nil
	}
	image, err := c.download(ctx, address, progress)
	shared.image = image
	return image, err
}

func (c *Cache) join(key content) *sharedDownload {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.downloads == nil {
		c.downloads = map[content]*sharedDownload{}
	}
	shared := c.downloads[key]
	if shared == nil {
		shared = &sharedDownload{turn: make(chan struct{}, 1)}
		c.downloads[key] = shared
	}
	shared.users++
	return shared
}

// leave frees the download once its last user has left.
func (c *Cache) leave(key content, shared *sharedDownload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	shared.users--
	if shared.users > 0 {
		return
	}
	delete(c.downloads, key)
	if shared.image != nil {
		shared.image.discard()
	}
}
