package bench

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// small is 0 → 1, 0 → 50, a stopped VM, 50 → 0, 0 → 50 again with guests that register at once, and a spare.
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
		took, err := w.single(ctx, c, 1)
		if err != nil {
			return err
		}
		f.add(one, took)
		if err := errors.Join(awaitRunning(ctx, clusters, 1), empty(ctx, c), w.burst(ctx, f, fifty, clusters, 50, 0)); err != nil {
			return err
		}
		if err := w.stoppedVM(ctx, f, c); err != nil {
			return err
		}
		start, calls := time.Now(), w.vcenter.Calls()
		if err := errors.Join(c.Scale(ctx, 0), await(ctx, "all VMs are gone", func() bool { return w.vcenter.Count(vcenter.Destroy) == 51 })); err != nil {
			return err
		}
		f.add("50 → 0: until destroyed (s)", time.Since(start).Seconds())
		f.say("50 → 0: vCenter calls by kind: %v", w.vcenter.Calls().Since(calls))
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

// stoppedVM powers a node's VM off behind the product's back, times the report, and starts the VM again.
func (w *world) stoppedVM(ctx context.Context, f *figures, c *sandbox.Cluster) error {
	// A plan that the burst left behind must not be what notices the VM.
	time.Sleep(lastPlans)
	if err := awaitCondition(ctx, c, v1alpha1.ConditionVMsHealthy, metav1.ConditionTrue); err != nil {
		return err
	}
	vm := w.vcenter.VMs()[0]
	start := time.Now()
	if err := w.vcenter.PowerOff(ctx, vm); err != nil {
		return err
	}
	if err := awaitCondition(ctx, c, v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse); err != nil {
		return err
	}
	f.add(stoppedReported, time.Since(start).Seconds())
	if err := w.vcenter.PowerOn(ctx, vm); err != nil {
		return err
	}
	if err := awaitCondition(ctx, c, v1alpha1.ConditionVMsHealthy, metav1.ConditionTrue); err != nil {
		return err
	}
	return pause(ctx, lastPlans)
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
