package iso

import (
	"context"
	"sync"
	"time"
)

// linger is how long a download is kept for other pools of the same InfraEnv.
const linger = 30 * time.Second

// Cache lets the pools that want the same content at about the same time share one download.
type Cache struct {
	Client

	mu      sync.Mutex
	entries map[content]*entry
}

type content struct{ address, lastModified string }

type entry struct {
	// turn is held while downloading.
	turn  chan struct{}
	image *Image
	users int
}

// Fetch returns the ISO at address, and a function to call when done with it. lastModified is what
// Check returned; if it is empty, the download is the caller's own.
func (c *Cache) Fetch(ctx context.Context, address, lastModified string, progress Progress) (*Image, func(), error) {
	if lastModified == "" {
		image, err := c.download(ctx, address, progress)
		return image, func() { _ = image.file.Close() }, err
	}
	key := content{address, lastModified}
	e := c.join(key)
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		c.leave(key, e)
		return nil, nil, ctx.Err()
	}
	if e.image == nil {
		image, err := c.download(ctx, address, progress)
		if err != nil {
			c.leave(key, e)
			return nil, nil, err
		}
		e.image = image
	}
	return e.image, func() { time.AfterFunc(linger, func() { c.leave(key, e) }) }, nil
}

func (c *Cache) join(key content) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[content]*entry{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &entry{turn: make(chan struct{}, 1)}
	}
	c.entries[key].users++
	return c.entries[key]
}

func (c *Cache) leave(key content, e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	delete(c.entries, key)
	if e.image != nil {
		_ = e.image.file.Close()
	}
}
