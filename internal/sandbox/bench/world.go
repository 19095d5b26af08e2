package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

const (
	patience = 10 * time.Minute
	mib      = 1 << 20
)

var delays = vcenter.Delays{Create: time.Second, PowerOn: time.Second, PowerOff: time.Second, Destroy: time.Second}

func parallel(n, atOnce int, work func(int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// await polls what is in memory, closely enough to time by.
func await(ctx context.Context, what string, holds func() bool) error {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("gave up waiting until %s", what), ctx.Err())
		}
	}
	return nil
}

// world is a fresh hub, vCenter and product, so that no run inherits another's load.
type world struct {
	hub     *sandbox.Hub
	vcenter *vcenter.VCenter
	product *sandbox.Product
}

func inWorld(ctx context.Context, options Options, work func(*world) error) (err error) {
	w := &world{}
	w.hub, err = sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Headless: true}})
	if err != nil {
		return err
	}
	defer w.hub.Close()
	w.vcenter, err = w.hub.StartVCenter(ctx)
	if err != nil {
		return err
	}
	w.vcenter.SetDelays(delays)
	w.product, err = w.hub.StartProduct(ctx, sandbox.ProductOptions{Args: options.ProductArgs})
	if err != nil {
		return err
	}
	if err := work(w); err != nil {
		return fmt.Errorf("%w\n%s", err, proc.Tail(w.product.LogFile))
	}
	violations := w.vcenter.Violations()
	if len(violations) > 0 {
		return fmt.Errorf("VMs were destroyed while in use: %v", violations)
	}
	return nil
}

// pools makes n hosted clusters, each with a pool whose ISO is cached.
func (w *world) pools(ctx context.Context, n int) ([]*sandbox.Cluster, error) {
	clusters := make([]*sandbox.Cluster, n)
	err := parallel(n, 10, func(i int) (err error) {
		clusters[i], err = w.hub.NewCluster(ctx, w.vcenter, sandbox.ClusterOptions{})
		if err != nil {
			return err
		}
		if err := w.hub.Client.Create(ctx, clusters[i].NewPool()); err != nil {
			return err
		}
		return awaitReady(ctx, clusters[i])
	})
	time.Sleep(3 * time.Second) // for the starter's echo of the set-up to pass
	return clusters, err
}

func awaitReady(ctx context.Context, c *sandbox.Cluster) error {
	return sandbox.Eventually(ctx, patience, func() error {
		pool, err := c.Pool(ctx)
		if err == nil && (pool.Status.ObservedGeneration != pool.Generation || !meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.ConditionReady)) {
			err = fmt.Errorf("the pool is not ready: %v", pool.Status.Conditions)
		}
		return err
	})
}

func holdGuests(clusters []*sandbox.Cluster, hold bool) {
	for _, c := range clusters {
		c.Tune(func(b *actors.Behavior) { b.NeverRegister = hold })
	}
}

func awaitRunning(ctx context.Context, clusters []*sandbox.Cluster, each int) error {
	for _, c := range clusters {
		if err := await(ctx, "all Machines run", func() bool {
			time.Sleep(40 * time.Millisecond)
			running := 0
			for _, m := range c.Machines() {
				if m.Status.NodeRef != nil {
					running++
				}
			}
			return running == each
		}); err != nil {
			return err
		}
	}
	return nil
}

// meter is a reading of all that the product consumes.
type meter struct {
	at                time.Time
	product, temporal proc.Usage
	api, vcenter      wire.Counts
	poweredOn         int
}

func (w *world) read() (m meter, err error) {
	m = meter{at: time.Now(), api: w.product.API.Requests(), vcenter: w.vcenter.Calls(), poweredOn: w.vcenter.Count(vcenter.PowerOn)}
	var temporalErr error
	m.product, err = w.product.Usage()
	m.temporal, temporalErr = w.hub.Temporal.Usage()
	return m, errors.Join(err, temporalErr)
}

// burst scales every cluster from zero and records what that costs. A real guest takes minutes to register,
// and the baselines have none, so Agents are held back until the last VM is on. Costs cover both parts.
func (w *world) burst(ctx context.Context, f *figures, name string, clusters []*sandbox.Cluster, each int, extraVMs int) error {
	holdGuests(clusters, true)
	before, err := w.read()
	if err != nil {
		return err
	}
	total := len(clusters)*each + extraVMs
	if err := parallel(len(clusters), 10, func(i int) error { return clusters[i].Scale(ctx, each) }); err != nil {
		return err
	}
	if err := await(ctx, "all VMs are on", func() bool { return w.vcenter.Count(vcenter.PowerOn) >= before.poweredOn+total }); err != nil {
		return err
	}
	f.add(name+untilOn, time.Since(before.at).Seconds())
	on, err := w.read()
	if err != nil {
		return err
	}
	f.add(name+": Poolforge CPU until powered on (s)", (on.product.CPU - before.product.CPU).Seconds())
	f.add(name+": Temporal CPU until powered on (s)", (on.temporal.CPU - before.temporal.CPU).Seconds())
	holdGuests(clusters, false)
	if err := awaitRunning(ctx, clusters, each); err != nil {
		return err
	}
	f.add(name+untilRunning, time.Since(before.at).Seconds())
	if err := parallel(len(clusters), 4, func(i int) error { return awaitReady(ctx, clusters[i]) }); err != nil {
		return err
	}
	after, err := w.read()
	created := w.vcenter.Count(vcenter.Create)
	if err == nil && created != before.poweredOn+total {
		err = fmt.Errorf("%d VMs were created instead of %d", created, before.poweredOn+total)
	}
	calls := after.vcenter.Since(before.vcenter)
	f.add(name+productCPU, (after.product.CPU - before.product.CPU).Seconds())
	f.add(name+temporalCPU, (after.temporal.CPU - before.temporal.CPU).Seconds())
	f.add(name+apiRequests, float64(after.api.Since(before.api).Total()))
	f.add(name+callsPerVM, float64(calls.Total())/float64(total))
	f.add(name+loginsInBurst, float64(calls.Total("soap Login", "rest POST /com/vmware/cis/session")))
	f.add(name+peakMemory, float64(after.product.PeakRSS)/mib)
	return err
}

// single times one more VM of a cluster, until it is powered on.
func (w *world) single(ctx context.Context, c *sandbox.Cluster) (float64, error) {
	start, seen := time.Now(), len(w.vcenter.Operations())
	if err := c.Scale(ctx, 1); err != nil {
		return 0, err
	}
	var took time.Duration
	err := await(ctx, "the VM is on", func() bool {
		time.Sleep(40 * time.Millisecond) // the log has the exact time
		for _, op := range w.vcenter.Operations()[seen:] {
			if op.Kind == vcenter.PowerOn && strings.HasPrefix(op.Name, c.Name) {
				took = op.Time.Sub(start)
			}
		}
		return took > 0
	})
	return took.Seconds(), err
}
