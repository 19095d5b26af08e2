package starter

import (
	"sync"
	"time"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/hub"
)

// gatherTime is how long a change waits for others to share its signal. Each plan costs several Temporal steps, and
// more in a large pool. Mere progress also leaves Temporal to the other pools that are busy.
func gatherTime(urgent bool, vms int32, otherPools int) time.Duration {
	forSize := min(time.Duration(vms)*4*time.Millisecond, 2*time.Second)
	if urgent {
		return forSize + 50*time.Millisecond
	}
	forOthers := min(time.Duration(otherPools)*200*time.Millisecond, 15*time.Second)
	return forSize + forOthers + 700*time.Millisecond
}

// changes holds what has happened to each pool since its last signal.
type changes struct {
	mu    sync.Mutex
	pools map[hub.PoolKey]*activities.Changes
	// lastBurst is when burstPools of them last had some.
	lastBurst time.Time
}

const (
	burstPools = 5
	burstGap   = 5 * time.Second
)

// add notes changes, and returns how many other pools have some.
func (c *changes) add(pool hub.PoolKey, later *activities.Changes) (otherPools int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools == nil {
		c.pools = map[hub.PoolKey]*activities.Changes{}
	}
	c.pools[pool] = c.pools[pool].With(later)
	return len(c.pools) - 1
}

// of returns a pool's changes, or nil if it has none.
func (c *changes) of(pool hub.PoolKey) *activities.Changes {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pools[pool]
}

// signalled forgets a pool's changes, unless more have come since they were read.
func (c *changes) signalled(pool hub.PoolKey, sent *activities.Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pools) >= burstPools {
		c.lastBurst = time.Now()
	}
	if c.pools[pool] == sent {
		delete(c.pools, pool)
	}
}

// inBurst reports whether many pools have had changes at once a moment ago. The moment bridges the gaps in a burst.
func (c *changes) inBurst() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pools) >= burstPools || time.Since(c.lastBurst) < burstGap
}
