package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// retireWork is a pass's part in the replacement of nodes.
type retireWork struct {
	// liveMachines, if set, is the hub with Machines that were read past the cache.
	liveMachines *hub.Clients
	// forbidden is the API server's answer, if that does not let the worker delete Machines.
	forbidden string
	failure   error
}

// retry is the failure for which the pass is to be repeated. Nothing signals that a permission has been granted.
func (w *retireWork) retry() error {
	if w.forbidden != "" {
		return problem.Config(plan.ReasonRolloutForbidden, "the worker may not delete Machines")
	}
	return w.failure
}

// askPermission finds out with a dry run whether the worker may delete Machines, before a VM is made in vain.
// Any other failure shows when the time has come.
func (p *pass) askPermission(ctx context.Context) {
	machine := p.Pairs[p.plan.DueMachine].Machine
	if machine == nil || p.Snapshot.Policy.Frozen() {
		return
	}
	err := p.Hub.Live.Delete(ctx, machine.DeepCopy(), client.DryRunAll)
	if apierrors.IsForbidden(err) {
		p.retirement.forbidden = err.Error()
	}
}

var errSuperseded = errors.New("the pool has changed since the plan was made")

// retireNodes has Cluster API drain the nodes that the plan names. Their VMs are then released like any other.
func (p *pass) retireNodes(ctx context.Context) error {
	if len(p.plan.Retire) == 0 {
		return nil
	}
	if err := p.recordRetirements(ctx); err != nil {
		return err
	}
	for _, node := range p.plan.Retire {
		i := slices.IndexFunc(p.Members, func(member observe.Member) bool { return member.Name == node.VM })
		err := p.deleteMachine(ctx, p.Members[i].Usage)
		switch {
		case err == nil:
			message := fmt.Sprintf("deleted the Machine %s of %s, because %s", node.Machine, node.VM, plan.Because(node.Cause))
			p.Status.Events.Event(p.Pool.Object, corev1.EventTypeNormal, "RollingMachine", message)
		case apierrors.IsConflict(err):
			p.plan.Next = p.Snapshot.Now
		case !apierrors.IsNotFound(err):
			p.retirement.failure = fmt.Errorf("deleting the Machine %s: %w", node.Machine, err)
		}
	}
	return nil
}

// recordRetirements is the intent that comes before the effect. It keeps the replacements for the Machines to come,
// and lets only one of two overlapping passes spend the budget.
func (p *pass) recordRetirements(ctx context.Context) error {
	planned := p.Snapshot
	recorded, err := p.Status.Pool(ctx, p.Pool, func(pool *hub.Pool) error {
		paused := pool.Annotations[v1alpha1.AnnotationPaused] != p.Pool.Annotations[v1alpha1.AnnotationPaused]
		if paused || pool.Generation != planned.Generation || !hub.Equal(pool.Status.Rollout, planned.Rollout) {
			return errSuperseded
		}
		pool.Status.Rollout = p.plan.RolloutStatus
		return nil
	})
	if err == nil {
		p.Pool = recorded
	}
	return err
}

// deleteMachine withdraws the Agent's approval first, or the successor could take the very VM that it is to replace.
// A dry run comes before that, so that a Machine which cannot be deleted is left as it was. The Machine must be as
// the plan saw it, since a person may have protected it meanwhile.
func (p *pass) deleteMachine(ctx context.Context, usage hub.Usage) error {
	machine := usage.Machine.Machine
	unchanged := client.Preconditions{UID: &machine.UID, ResourceVersion: &machine.ResourceVersion}
	if err := p.Hub.Live.Delete(ctx, machine.DeepCopy(), unchanged, client.DryRunAll); err != nil {
		return err
	}
	if usage.Agent != nil {
		if err := p.withhold(ctx, usage.Agent, plan.Withdraw); err != nil {
			return err
		}
	}
	return p.Hub.Live.Delete(ctx, machine.DeepCopy(), unchanged)
}
