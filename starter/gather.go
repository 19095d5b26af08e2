package starter

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// Changes are gathered before a signal, since each plan costs several Temporal steps.
const (
	urgentGather  = 50 * time.Millisecond
	routineGather = 700 * time.Millisecond

	// A large pool's plans cost more, so it gathers longer.
	gatherPerVM   = 4 * time.Millisecond
	maxSizeGather = 2 * time.Second

	// While many pools are busy, mere progress waits, and leaves Temporal to the steps that make VMs.
	gatherPerPool = 200 * time.Millisecond
	maxBusyGather = 15 * time.Second
)

// isUrgent reports whether a change can start or end a VM, or comes from a person. The rest is progress.
func isUrgent(object client.Object) bool {
	switch object := object.(type) {
	case *v1alpha1.VsphereAgentPool:
		return true
	case *hub.AgentMachine:
		return object.Waiting()
	case *hub.Machine:
		return object.DeletionTimestamp != nil
	}
	return false
}

// changes holds the pools that an event has touched since their last signal.
type changes struct {
	mu    sync.Mutex
	pools map[hub.PoolKey]bool
}

// add notes a change and returns how long its signal may wait.
func (c *changes) add(pool hub.PoolKey, vms int32, urgent bool) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools == nil {
		c.pools = map[hub.PoolKey]bool{}
	}
	c.pools[pool] = true
	delay := min(time.Duration(vms)*gatherPerVM, maxSizeGather)
	if urgent {
		return delay + urgentGather
	}
	otherPools := len(c.pools) - 1
	return delay + routineGather + min(time.Duration(otherPools)*gatherPerPool, maxBusyGather)
}

// take reports whether the pool had a change, and forgets it.
func (c *changes) take(pool hub.PoolKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.pools[pool]
	delete(c.pools, pool)
	return changed
}
