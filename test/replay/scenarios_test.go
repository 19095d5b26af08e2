package replay

import (
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// TestFreshHistoriesReplay takes a pool through its life, and replays what that left in Temporal.
func TestFreshHistoriesReplay(t *testing.T) {
	ctx := t.Context()
	r := newRecorder(t)
	pool := r.Apply(nil)
	r.ScaleTo(2)
	first := r.Current().Status.ISO.SHA256
	r.Must(r.Hub.Temporal.Client.SignalWorkflow(ctx, poolID, "", "refresh-iso", "any payload"))
	r.Until("the ISO is refreshed", func() bool { return r.Current().Status.ISO.SHA256 != first })
	r.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	r.Must(r.Scale(ctx, 0))
	r.Until("the releases wait", func() bool {
		for _, agent := range r.Agents() {
			if agent.Spec.Approved {
				return false
			}
		}
		return true
	})
	r.Tune(func(b *actors.Behavior) {
		b.HoldDrain = false
		b.NeverRegister = true
	})
	r.Settle(0, 0)
	r.Edit(shortLivedSpare)
	r.Until("a VM has timed out", func() bool { return r.Current().Status.Backoff != nil })
	r.Must(r.Hub.Client.Delete(ctx, pool))
	r.Gone(pool)
	r.Until("every workflow has ended", func() bool {
		open, err := r.Hub.Temporal.Client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'"})
		return err == nil && open.Count == 0
	})
	for _, wanted := range plainPaths {
		r.await(wanted)
	}
	r.keepAll()
}

func shortLivedSpare(p *v1alpha1.VsphereAgentPool) {
	p.Spec.Scaling.Spares = 1
	p.Spec.Agent.DiscoveryTimeout = "2s"
}

// TestRecordPaths steers the workflows along the paths that a pool's plain life does not take.
func TestRecordPaths(t *testing.T) {
	if *record == "" {
		t.Skip("it runs only with -record")
	}
	t.Run("waits", recordWaits)
	t.Run("continuation", recordContinuation)
	t.Run("cancellations", recordCancellations)
	t.Run("failures", recordFailures)
}

func recordWaits(t *testing.T) {
	r := newRecorder(t)
	r.Apply(nil)
	r.holdApproval()
	r.finishApproval()
	r.holdRelease()
	r.finishRelease()

	r.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	r.Edit(func(p *v1alpha1.VsphereAgentPool) {
		shortLivedSpare(p)
		// A release would signal the approval just before its deadline.
		p.Spec.Agent.HoldOnFailure = "1h"
	})
	r.keep(waitPaths)
}

func recordContinuation(t *testing.T) {
	r := newRecorder(t, "--dynamic-config-value=limit.historyCount.suggestContinueAsNew=30")
	r.Apply(nil)
	r.holdApproval()
	// The next run must find the waiting approval by its ID alone.
	parent := r.latestRunID(poolID)
	r.Until("the pool has continued as new", func() bool {
		r.Must(r.Hub.Temporal.Client.SignalWorkflow(t.Context(), poolID, "", "pool-changed", nil))
		return r.latestRunID(poolID) != parent
	})
	r.finishApproval()
	r.keep(continuationPaths)
}

func recordCancellations(t *testing.T) {
	r := newRecorder(t)
	r.Image.SetFault(images.Stalled)
	r.Apply(nil)
	r.Until("the download has begun", func() bool { return r.Image.Stats().Downloads > 0 })
	r.Image.SetFault(images.Healthy)
	r.cancel(poolID + "/iso")
	r.Ready()
	// The starter begins another run of the pool.
	r.cancel(poolID)

	r.VCenter.SetDelays(vcenter.Delays{Create: 3 * time.Second})
	r.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	r.Must(r.Scale(t.Context(), 1))
	r.Until("the VM is being created", func() bool { return r.VCenter.RunningTasks() > 0 })
	r.cancel(r.childID("provision"))
	r.holdApproval()
	r.cancel(r.childID("approve"))
	r.finishApproval()
	r.holdRelease()
	r.cancel(r.childID("release"))
	r.keep(cancellationPaths)
}

func recordFailures(t *testing.T) {
	ctx := t.Context()
	r := newRecorder(t)
	r.Image.SetFault(images.HTMLPage)
	r.Apply(nil)
	r.Until("the download has failed", func() bool { return r.Current().Status.ISO.Failure != nil })
	r.Image.SetFault(images.Healthy)
	r.Ready()
	// Ending the pool's run here keeps its history short. The starter begins another.
	r.cancel(poolID)

	// With one failure domain, a step that finds no capacity is retried.
	r.Must(r.VCenter.SetCapacityFault(ctx, vcenter.ResourcePoolA, vcenter.FullAtPowerOn))
	r.Must(r.Scale(ctx, 1))
	r.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse, "InsufficientCapacity")
	r.Must(r.VCenter.SetCapacityFault(ctx, vcenter.ResourcePoolA, vcenter.HasCapacity))
	r.Settle(1, 0)

	// With another domain to try, it fails for good.
	r.Must(r.VCenter.SetCapacityFault(ctx, vcenter.ResourcePoolB, vcenter.FullAtCreate))
	r.Edit(func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "roomy"}, {Name: "full", ResourcePool: vcenter.ResourcePoolB}}
	})
	r.ScaleTo(3)
	r.keep(failurePaths)
}
