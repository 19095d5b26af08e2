package starter

import (
	"sync"
	"time"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/change"
	"github.com/poolforge/poolforge/internal/hub"
)

// gathering is how long changes of one urgency wait for others to share their signal.
type gathering struct {
	least time.Duration
	// perVM is added for each of the pool's VMs, because a large pool's plans cost more. perPool is added for each
	// other pool that is busy, which leaves Temporal to what is more urgent.
	perVM, perPool surcharge
}

// surcharge is a wait for each of some things, up to a limit.
type surcharge struct{ each, limit time.Duration }

func (s surcharge) of(count int) time.Duration { return min(time.Duration(count)*s.each, s.limit) }

const ms = time.Millisecond

var gatherings = map[change.Urgency]gathering{
	change.Demand:   {least: 50 * ms, perVM: surcharge{4 * ms, 2 * time.Second}, perPool: surcharge{50 * ms, 3 * time.Second}},
	change.Work:     {least: 700 * ms, perVM: surcharge{4 * ms, 2 * time.Second}, perPool: surcharge{200 * ms, 15 * time.Second}},
	change.Progress: {least: 700 * ms, perVM: surcharge{4 * ms, 2 * time.Second}, perPool: surcharge{800 * ms, time.Minute}},
	change.PowerOn:  {least: 700 * ms, perVM: surcharge{50 * ms, 2500 * ms}, perPool: surcharge{800 * ms, time.Minute}},
}

func gatherTime(urgency change.Urgency, vms int32, otherPools int) time.Duration {
	times := gatherings[urgency]
	return times.least + times.perVM.of(int(vms)) + times.perPool.of(otherPools)
}

// changes holds what has happened to each pool since its last signal.
type changes struct {
	mu    sync.Mutex
	pools map[hub.PoolKey]gathered
	// lastChange is when any pool last had one, and lastBurst when burstPools of them last had some.
	lastChange, lastBurst time.Time
}

// gathered is a pool's changes, and when the most pressing of them is to be signalled.
type gathered struct {
	changes *activities.Changes
	due     time.Time
	// nextDue is the same for the changes that have come since then, which the signal may have missed.
	nextDue time.Time
}

const (
	// signalGap follows a signal that changes have overtaken. They come thick, and a plan takes about as long.
	signalGap  = 200 * ms
	burstPools = 5
	// burstGap is the silence that ends a burst, and with it every reason to gather.
	burstGap = 5 * time.Second
)

// add notes changes to a pool with that many VMs, and returns when to ask for them.
func (c *changes) add(pool hub.PoolKey, vms int32, later *activities.Changes, urgency change.Urgency) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools == nil {
		c.pools = map[hub.PoolKey]gathered{}
	}
	pending, known := c.pools[pool]
	delete(c.pools, pool)
	now := time.Now()
	c.lastChange = now
	due := now.Add(gatherTime(urgency, vms, len(c.pools)))
	if known && !pending.due.After(now) {
		due = sooner(pending.nextDue, due)
		pending.nextDue = due
	} else {
		due = sooner(pending.due, due)
		pending.due = due
	}
	pending.changes = pending.changes.With(later)
	c.pools[pool] = pending
	return min(due.Sub(now), burstGap)
}

// sooner returns the earlier of two times, of which the first may be unset.
func sooner(set, other time.Time) time.Time {
	if set.IsZero() || other.Before(set) {
		return other
	}
	return set
}

// of returns a pool's changes if they are due. If it has some that are not, it returns when to ask again.
func (c *changes) of(pool hub.PoolKey) (due *activities.Changes, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pending, known := c.pools[pool]
	if !known {
		return nil, 0
	}
	end := sooner(pending.due, c.lastChange.Add(burstGap))
	wait = time.Until(end)
	if wait > 0 {
		return nil, wait
	}
	pending.due = end
	c.pools[pool] = pending
	return pending.changes, 0
}

// signalled forgets a pool's changes, unless more have come since they were read. Those then gather as any others do.
func (c *changes) signalled(pool hub.PoolKey, sent *activities.Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pools) >= burstPools {
		c.lastBurst = time.Now()
	}
	pending := c.pools[pool]
	if pending.changes == sent {
		delete(c.pools, pool)
	} else if sent != nil {
		wait := max(time.Until(pending.nextDue), signalGap)
		c.pools[pool] = gathered{changes: pending.changes, due: time.Now().Add(wait)}
	}
}

// inBurst reports whether many pools have had changes at once a moment ago. The moment bridges the gaps in a burst.
func (c *changes) inBurst() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pools) >= burstPools || time.Since(c.lastBurst) < burstGap
}
