package bench

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	// nodesEach is the size of every pool at rest.
	nodesEach = 2
	// growingPools is how many pools are timed among the others.
	growingPools = 3
	// startingAtOnce keeps the cores busy during the set-up, without queues so long that steps time out.
	startingAtOnce = 25
	smallISO       = 64 << 10
	settling       = time.Minute
	memorySample   = 5 * time.Second
)

// thousand measures a large hub at rest, and how much it slows the growth of one pool.
func thousand(ctx context.Context, options Options, f *figures) error {
	name := manyPools(options.Pools)
	return inWorld(ctx, options, func(w *world) error {
		first, err := w.growAlone(ctx, f, name)
		if err != nil {
			return err
		}
		clusters, err := w.fillHub(ctx, f, first, options.Pools)
		if err != nil {
			return err
		}
		f.say("%s: settling for %s, then watching for %s", name, settling, options.Idle)
		if err := pause(ctx, settling); err != nil {
			return err
		}
		if err := w.watchRest(ctx, f, name, options.Idle); err != nil {
			return err
		}
		// The report takes the median of the three.
		for _, i := range [growingPools]int{0, len(clusters) / 2, len(clusters) - 1} {
			took, err := w.grow(ctx, clusters[i])
			if err != nil {
				return err
			}
			f.add(name+growthAmongAll, took)
		}
		return nil
	})
}

// growAlone starts the hub's first pool, times its growth, and takes it back to the size of the others.
func (w *world) growAlone(ctx context.Context, f *figures, name string) (*sandbox.Cluster, error) {
	c, err := w.startPool(ctx)
	if err != nil {
		return nil, err
	}
	took, err := w.grow(ctx, c)
	if err != nil {
		return nil, err
	}
	f.add(name+growthAlone, took)
	if err := c.Scale(ctx, nodesEach); err != nil {
		return nil, err
	}
	return c, c.Await(ctx, patience, sandbox.Settled(nodesEach, 0))
}

// grow times one more VM in a quiet pool, and waits until it is a node.
func (w *world) grow(ctx context.Context, c *sandbox.Cluster) (float64, error) {
	if err := awaitReady(ctx, c); err != nil {
		return 0, err
	}
	if err := pause(ctx, lastPlans); err != nil {
		return 0, err
	}
	took, err := w.single(ctx, c, nodesEach+1)
	if err != nil {
		return 0, err
	}
	return took, awaitNodes(ctx, c, nodesEach+1)
}

// startPool makes a cluster and waits for its nodes. The Machines come before the pool, which spares it some plans.
func (w *world) startPool(ctx context.Context) (*sandbox.Cluster, error) {
	c, err := w.hub.NewCluster(ctx, w.vcenter, sandbox.ClusterOptions{})
	if err != nil {
		return nil, err
	}
	c.Image.SetSize(smallISO)
	if err := c.Scale(ctx, nodesEach); err != nil {
		return nil, err
	}
	if err := w.hub.Client.Create(ctx, c.NewPool()); err != nil {
		return nil, err
	}
	return c, awaitRunning(ctx, []*sandbox.Cluster{c}, nodesEach)
}

// fillHub adds pools to the first until there are that many, and returns when all are ready, with nodes and pages.
func (w *world) fillHub(ctx context.Context, f *figures, first *sandbox.Cluster, pools int) ([]*sandbox.Cluster, error) {
	w.vcenter.SetDelays(vcenter.Delays{})
	defer w.vcenter.SetDelays(delays)
	name := manyPools(pools)
	start := time.Now()
	clusters := make([]*sandbox.Cluster, pools)
	clusters[0] = first
	var running atomic.Int64
	running.Store(1)

	// One failure ends the set-up, or every later pool would use up its patience too.
	group, starting := errgroup.WithContext(ctx)
	group.SetLimit(startingAtOnce)
	for i := 1; i < pools && starting.Err() == nil; i++ {
		group.Go(func() (err error) {
			clusters[i], err = w.startPool(starting)
			if err != nil {
				return err
			}
			count := running.Add(1)
			if count%startingAtOnce == 0 {
				f.say("%s: %d have their nodes after %s", name, count, time.Since(start).Round(time.Second))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// Ready is read only now, because polling for it during the set-up would load the API server.
	f.say("%s: waiting until all are ready and have their pages", name)
	for _, c := range clusters {
		if err := awaitReady(ctx, c); err != nil {
			return nil, err
		}
	}
	if _, err := w.awaitPages(ctx); err != nil {
		return nil, err
	}
	f.add(name+": set-up (s)", time.Since(start).Seconds())
	return clusters, nil
}

// watchRest records what the hub uses while nothing happens. Memory rises and falls with each garbage collection,
// so its highest sample counts.
func (w *world) watchRest(ctx context.Context, f *figures, name string, window time.Duration) error {
	before, err := w.read()
	if err != nil {
		return err
	}
	after := before
	memory := before.product.RSS
	for after.at.Sub(before.at) < window {
		if err := pause(ctx, memorySample); err != nil {
			return err
		}
		after, err = w.read()
		if err != nil {
			return err
		}
		memory = max(memory, after.product.RSS)
	}
	seconds := after.at.Sub(before.at).Seconds()
	f.add(name+restMemory, float64(memory)/mib)
	f.add(name+peakMemory, float64(after.product.PeakRSS)/mib)
	f.add(name+restCores, (after.product.CPU-before.product.CPU).Seconds()/seconds)
	f.add(name+": Temporal's cores at rest", (after.temporal.CPU-before.temporal.CPU).Seconds()/seconds)
	f.add(name+": API requests per second at rest", float64(after.api.Since(before.api).Total())/seconds)
	f.add(name+": vCenter calls per second at rest", float64(after.vcenter.Since(before.vcenter).Total())/seconds)
	return nil
}
