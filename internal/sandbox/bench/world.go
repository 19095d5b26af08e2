package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

const mib = 1 << 20

var delays = vcenter.Delays{Create: time.Second, PowerOn: time.Second, PowerOff: time.Second, Destroy: time.Second}

// world is a fresh hub, vCenter and product, so that no run inherits another's load.
type world struct {
	hub     *sandbox.Hub
	vcenter *vcenter.VCenter
	product *sandbox.Product
}

func inWorld(ctx context.Context, options Options, work func(*world) error) (err error) {
	w := &world{}
	w.hub, err = sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Headless: true, Postgres: options.Postgres}})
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
	time.Sleep(lastPlans)
	return clusters, err
}

func empty(ctx context.Context, c *sandbox.Cluster) error {
	err := errors.Join(c.Scale(ctx, 0), c.Await(ctx, patience, sandbox.Settled(0, 0)), awaitReady(ctx, c))
	time.Sleep(lastPlans)
	return err
}

// meter is a reading of all that the product consumes.
type meter struct {
	at                          time.Time
	product, temporal           proc.Usage
	api, vcenter, temporalCalls wire.Counts
	poweredOn                   int
}

func (w *world) read() (m meter, err error) {
	m = meter{at: time.Now(), api: w.product.API.Requests(), vcenter: w.vcenter.Calls(), poweredOn: w.vcenter.Count(vcenter.PowerOn)}
	m.temporalCalls = w.product.Temporal.Calls()
	var temporalErr error
	m.product, err = w.product.Usage()
	m.temporal, temporalErr = w.hub.Temporal.Usage()
	return m, errors.Join(err, temporalErr)
}

// actionsSince records the product's billed Actions until now, and prints their kinds.
func (w *world) actionsSince(ctx context.Context, f *figures, name string, from sandbox.Moment) (float64, error) {
	actions, err := w.hub.Temporal.Actions(ctx, from, w.product.Now())
	if err != nil {
		return 0, err
	}
	total := float64(actions.Total())
	f.add(name, total)
	f.say("%s, by kind: %v", name, actions)
	return total, nil
}
