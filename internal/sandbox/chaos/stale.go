package chaos

import (
	"context"
	"time"
)

// watched are the resources that Poolforge plans with.
var watched = []string{"agents", "agentmachines", "machines", "vsphereagents", "vsphereagentpools"}

// lag is long enough to reach into the next faults.
func (r *run) lag() time.Duration { return time.Duration(3000+r.aim.IntN(4000)) * time.Millisecond }

// delayOneResource makes the caches disagree with themselves.
func (r *run) delayOneResource(ctx context.Context) error {
	resource := watched[r.aim.IntN(len(watched))]
	for _, p := range r.products {
		p.API.DelayWatches(resource, r.lag())
	}
	return r.rescale(ctx)
}

// delayOneProcess makes the two processes disagree.
func (r *run) delayOneProcess(ctx context.Context) error {
	p := r.products[r.aim.IntN(len(r.products))]
	lag := r.lag()
	for _, resource := range watched {
		p.API.DelayWatches(resource, lag)
	}
	return r.rescale(ctx)
}

// rescale changes the number of Machines, so that a cache that stands still is wrong.
func (r *run) rescale(ctx context.Context) error {
	step := 1 + r.aim.IntN(maxReplicas)
	return r.scale(ctx, (r.replicas+step)%(maxReplicas+1))
}
