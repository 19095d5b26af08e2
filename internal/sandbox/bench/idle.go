package bench

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
)

const (
	day = 24 * time.Hour
	// dailyPlanActions is what a window of minutes does not see: a timer and an activity every six hours.
	dailyPlanActions = 4 * 2
	// quietAfter is long enough for all that follows from a change, so that its Actions fall on the right side of a window.
	quietAfter = 15 * time.Second
)

// idle watches two pools with five nodes each.
func idle(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 2)
		if err != nil {
			return err
		}
		for _, c := range clusters {
			if err := c.Scale(ctx, 5); err != nil {
				return err
			}
			if err := awaitNodes(ctx, c, 5); err != nil {
				return err
			}
		}
		if _, err := w.awaitPages(ctx); err != nil {
			return err
		}
		if err := pause(ctx, quietAfter); err != nil {
			return err
		}
		from := w.product.Now()
		if err := w.watchIdle(ctx, f, clusters, options.Idle); err != nil {
			return err
		}
		watched, err := w.actionsSince(ctx, f, "Idle: Actions in the window", from)
		if err != nil {
			return err
		}
		// A pool may download its ISO once a day, which the window does not see either.
		refresh, err := w.refreshActions(ctx, f, clusters[0])
		if err != nil {
			return err
		}
		perPool := watched / float64(len(clusters))
		f.add(idleActions, perPool*day.Seconds()/options.Idle.Seconds()+dailyPlanActions+refresh)
		return nil
	})
}

// watchIdle records what the product uses in the window, apart from Temporal.
func (w *world) watchIdle(ctx context.Context, f *figures, clusters []*sandbox.Cluster, window time.Duration) error {
	var writes, statusWrites atomic.Int64
	w.product.API.AfterWrite(func(description string) bool {
		writes.Add(1)
		if strings.Contains(description, "vsphereagentpools/status") {
			statusWrites.Add(1)
		}
		return false
	})
	defer w.product.API.AfterWrite(nil)
	checksBefore, bytesBefore := imageTraffic(clusters)
	before, err := w.read()
	if err != nil {
		return err
	}
	if err := pause(ctx, window); err != nil {
		return err
	}
	after, err := w.read()
	if err != nil {
		return err
	}
	checks, bytes := imageTraffic(clusters)
	requests := after.api.Since(before.api)
	f.say("Idle: API requests by kind: %v", requests)
	// Each check of the image service accounts for one write of the pool's status.
	f.add(idleWrites, float64(writes.Load()-min(statusWrites.Load(), int64(checks-checksBefore))))
	f.add("Idle: API writes", float64(writes.Load()))
	f.add("Idle: API reads", float64(requests.Total("get", "list", "watch")))
	f.add(idleBytes, float64(bytes-bytesBefore))
	f.add(idleCalls, float64(after.vcenter.Since(before.vcenter).Total())/window.Minutes()/float64(len(clusters)))
	f.add("Idle: Poolforge CPU (s)", (after.product.CPU - before.product.CPU).Seconds())
	f.add("Idle: memory (MiB)", float64(after.product.RSS)/mib)
	return nil
}

func imageTraffic(clusters []*sandbox.Cluster) (requests int, bytes int64) {
	for _, c := range clusters {
		stats := c.Image.Stats()
		requests += stats.Requests
		bytes += stats.Bytes
	}
	return requests, bytes
}

// refreshActions forces one download of a pool's ISO, and returns the Actions that it costs.
func (w *world) refreshActions(ctx context.Context, f *figures, c *sandbox.Cluster) (float64, error) {
	const token = "benchmark"
	from := w.product.Now()
	err := c.EditPool(ctx, func(pool *v1alpha1.VsphereAgentPool) {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationForceISORefresh, token)
	})
	if err != nil {
		return 0, err
	}
	err = sandbox.Eventually(ctx, patience, func() error {
		pool, err := c.Pool(ctx)
		if err != nil {
			return err
		}
		if pool.Status.ISO.ForceRefreshToken != token {
			return errors.New("the ISO is not refreshed yet")
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := pause(ctx, quietAfter); err != nil {
		return 0, err
	}
	return w.actionsSince(ctx, f, "Idle: Actions of one ISO refresh", from)
}
