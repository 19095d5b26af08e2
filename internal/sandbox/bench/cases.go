package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// small is 0 → 1, 0 → 50 → 0, a spare, and 0 → 50 again with guests that register at once.
func small(ctx context.Context, options Options, f *figures) error {
	if err := errors.Join(baseline(ctx, f, bare1, 1, 1), baseline(ctx, f, parallel50, 50, concurrency)); err != nil {
		return err
	}
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 1)
		if err != nil {
			return err
		}
		c := clusters[0]
		took, err := w.single(ctx, c)
		if err != nil {
			return err
		}
		f.add(one, took)
		if err := errors.Join(awaitRunning(ctx, clusters, 1), empty(ctx, c), w.burst(ctx, f, fifty, clusters, 50, 0)); err != nil {
			return err
		}
		start, calls := time.Now(), w.vcenter.Calls()
		if err := errors.Join(c.Scale(ctx, 0), await(ctx, "all VMs are gone", func() bool { return w.vcenter.Count(vcenter.Destroy) == 51 })); err != nil {
			return err
		}
		f.add("50 → 0: until destroyed (s)", time.Since(start).Seconds())
		f.add(releaseCalls, float64(w.vcenter.Calls().Since(calls).Total())/50)
		if err := empty(ctx, c); err != nil {
			return err
		}
		start = time.Now()
		if err := errors.Join(c.Scale(ctx, 50), await(ctx, "all VMs are on", func() bool { return w.vcenter.Count(vcenter.PowerOn) == 101 })); err != nil {
			return err
		}
		f.add("0 → 50 with guests that register at once: until powered on (s)", time.Since(start).Seconds())
		return errors.Join(awaitRunning(ctx, clusters, 50), w.spare(ctx, f, c, 50))
	})
}

func empty(ctx context.Context, c *sandbox.Cluster) error {
	err := errors.Join(c.Scale(ctx, 0), c.Await(ctx, patience, sandbox.Settled(0, 0)), awaitReady(ctx, c))
	time.Sleep(3 * time.Second)
	return err
}

func (w *world) spare(ctx context.Context, f *figures, c *sandbox.Cluster, nodes int) error {
	if err := errors.Join(c.EditPool(ctx, func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares = 1 }),
		c.Await(ctx, patience, sandbox.Settled(nodes, 1)), awaitReady(ctx, c)); err != nil {
		return err
	}
	start, calls := time.Now(), w.vcenter.Calls()
	err := errors.Join(c.Scale(ctx, nodes+1), await(ctx, "the spare is bound", func() bool {
		for _, agent := range c.Agents() {
			if agent.Free() {
				return false
			}
		}
		return true
	}))
	f.add(spareCalls, float64(w.vcenter.Calls().Since(calls).Total()))
	f.add("Spare: until bound (s)", time.Since(start).Seconds())
	return err
}

// large is 0 → 500, with a second pool asking for one VM in the thick of it.
func large(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 2)
		if err != nil {
			return err
		}
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return w.burst(running, f, fiveHundred, clusters[:1], 500, 1) })
		group.Go(func() error {
			if err := await(running, "the burst is under way", func() bool { return w.vcenter.Count(vcenter.PowerOn) >= 150 }); err != nil {
				return err
			}
			took, err := w.single(running, clusters[1])
			f.add(oneInBurst, took)
			return err
		})
		if err := group.Wait(); err != nil {
			return err
		}
		return w.sizes(ctx, f, clusters[0])
	})
}

// sizes measures what has a limit: the pool object, and its workflow's histories and events.
func (w *world) sizes(ctx context.Context, f *figures, c *sandbox.Cluster) error {
	pool, err := c.Pool(ctx)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(pool)
	if err != nil {
		return err
	}
	f.add(fiveHundred+": pool object (KiB)", float64(len(encoded))/1024)
	temporal := w.hub.Temporal.Client
	runs, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowType = 'PoolWorkflow'"})
	if err != nil {
		return err
	}
	var longest, heaviest, largestEvent int
	for _, run := range runs.Executions {
		count, bytes := 0, 0
		events := temporal.GetWorkflowHistory(ctx, run.Execution.WorkflowId, run.Execution.RunId, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			if err != nil {
				return err
			}
			count, bytes, largestEvent = count+1, bytes+event.Size(), max(largestEvent, event.Size())
		}
		longest, heaviest = max(longest, count), max(heaviest, bytes)
	}
	f.add(fiveHundred+": longest history (events)", float64(longest))
	f.add(fiveHundred+": largest history (KiB)", float64(heaviest)/1024)
	f.add(fiveHundred+": largest history event (KiB)", float64(largestEvent)/1024)
	return nil
}

func fleet(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 100)
		if err != nil {
			return err
		}
		return w.burst(ctx, f, hundredPools, clusters, 5, 0)
	})
}

// largeISO has three pools of one InfraEnv fetch a 1 GiB image, after a small one has warmed the process up.
func largeISO(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		if _, err := w.pools(ctx, 1); err != nil {
			return err
		}
		c, err := w.hub.NewCluster(ctx, w.vcenter, sandbox.ClusterOptions{})
		if err != nil {
			return err
		}
		c.Image.SetSize(1 << 30)
		before, err := w.read()
		if err != nil {
			return err
		}
		if err := parallel(3, 3, func(i int) error {
			pool := c.NewPoolFor(fmt.Sprint("pool-", i))
			if err := errors.Join(c.AddNodePool(ctx, pool.Name, nil), w.hub.Client.Create(ctx, pool)); err != nil {
				return err
			}
			return sandbox.Eventually(ctx, patience, func() error {
				err := w.hub.Client.Get(ctx, client.ObjectKeyFromObject(pool), pool)
				if err != nil || pool.Status.ISO.SizeBytes == 1<<30 {
					return err
				}
				return errors.New("the ISO is not there yet")
			})
		}); err != nil {
			return err
		}
		after, err := w.read()
		f.add("1 GiB ISO: until active in 3 pools (s)", time.Since(before.at).Seconds())
		f.add(isoMemory, float64(after.product.PeakRSS-before.product.RSS)/mib)
		f.add(isoDownloads, float64(c.Image.Stats().Downloads))
		return err
	})
}

// idle watches two pools with five nodes each.
func idle(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 2)
		if err != nil {
			return err
		}
		for _, c := range clusters {
			if err := errors.Join(c.Scale(ctx, 5), awaitRunning(ctx, []*sandbox.Cluster{c}, 5), awaitReady(ctx, c)); err != nil {
				return err
			}
		}
		time.Sleep(15 * time.Second)
		isoState := func() (checks int, bytes int64) {
			for _, c := range clusters {
				checks, bytes = checks+c.Image.Stats().Requests, bytes+c.Image.Stats().Bytes
			}
			return checks, bytes
		}
		var writes, statusWrites atomic.Int64
		w.product.API.AfterWrite(func(description string) bool {
			if writes.Add(1); strings.Contains(description, "vsphereagentpools/status") {
				statusWrites.Add(1)
			}
			return false
		})
		checksBefore, bytesBefore := isoState()
		before, err := w.read()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(options.Idle):
		}
		after, err := w.read()
		checks, bytes := isoState()
		minutes, requests := options.Idle.Minutes(), after.api.Since(before.api)
		// Each check of the image service accounts for one write of the pool's status.
		f.add(idleWrites, float64(writes.Load()-min(statusWrites.Load(), int64(checks-checksBefore))))
		f.add("Idle: API writes", float64(writes.Load()))
		f.add("Idle: API reads", float64(requests.Total("get", "list", "watch")))
		f.add(idleBytes, float64(bytes-bytesBefore))
		f.add(idleCalls, float64(after.vcenter.Since(before.vcenter).Total())/minutes/float64(len(clusters)))
		f.add("Idle: Poolforge CPU (s)", (after.product.CPU - before.product.CPU).Seconds())
		f.add("Idle: memory (MiB)", float64(after.product.RSS)/mib)
		return err
	})
}
