package bench

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func holdGuests(clusters []*sandbox.Cluster, hold bool) {
	for _, c := range clusters {
		c.Tune(func(b *actors.Behavior) { b.NeverRegister = hold })
	}
}

// burst scales every cluster from zero and records what that costs. A real guest takes minutes to register,
// and the baselines have none, so Agents are held back until the last VM is on. Costs cover both parts,
// and the VMs' pages.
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
	lastJoined, err := w.awaitPages(ctx)
	if err != nil {
		return err
	}
	f.add(name+untilPages, lastJoined.Sub(before.at).Seconds())
	if err := parallel(len(clusters), 4, func(i int) error { return awaitReady(ctx, clusters[i]) }); err != nil {
		return err
	}
	after, err := w.read()
	created := w.vcenter.Count(vcenter.Create)
	if err == nil && created != before.poweredOn+total {
		err = fmt.Errorf("%d VMs were created instead of %d", created, before.poweredOn+total)
	}
	calls := after.vcenter.Since(before.vcenter)
	f.say("%s: API requests by kind: %v", name, after.api.Since(before.api))
	f.say("%s: Temporal calls by kind: %v", name, after.temporalCalls.Since(before.temporalCalls))
	f.add(name+productCPU, (after.product.CPU - before.product.CPU).Seconds())
	f.add(name+temporalCPU, (after.temporal.CPU - before.temporal.CPU).Seconds())
	f.add(name+apiRequests, float64(after.api.Since(before.api).Total()))
	f.add(name+callsPerVM, float64(calls.Total())/float64(total))
	f.add(name+loginsInBurst, float64(calls.Total("soap Login", "rest POST /com/vmware/cis/session")))
	f.add(name+peakMemory, float64(after.product.PeakRSS)/mib)
	return err
}

// single times a cluster's growth by one to that many replicas, until the new VM is powered on.
func (w *world) single(ctx context.Context, c *sandbox.Cluster, replicas int) (float64, error) {
	start, seen := time.Now(), len(w.vcenter.Operations())
	if err := c.Scale(ctx, replicas); err != nil {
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
