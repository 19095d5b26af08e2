package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// rewriteSelectors narrows the selectors of the waiting AgentMachines that the plan names.
func (p *pass) rewriteSelectors(ctx context.Context) {
	err := inParallel(p.Parallelism, p.plan.Reselect, func(_ int, name string) error {
		_, err := hub.Patch(ctx, p.Hub.Live, p.Pairs[name].AgentMachine, func(machine *hub.AgentMachine) error {
			if machine.AgentName() == "" {
				machine.Spec.AgentLabelSelector = observe.Narrowed(machine.Spec.AgentLabelSelector, p.Overlapping)
			}
			return nil
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("rewriting the selector of the AgentMachine %s failed: %w", name, err)
		}
		return nil
	})
	p.writeFailure = errors.Join(p.writeFailure, err)
}

// deleteMachines has Cluster API drain the outdated nodes that the plan names. Their VMs are then released like any other.
func (p *pass) deleteMachines(ctx context.Context) {
	for i, member := range p.Members {
		machine := p.Snapshot.VMs[i].Machine
		if machine == nil || !machine.Own || !slices.Contains(p.plan.DeleteMachines, machine.Name) {
			continue
		}
		err := p.deleteMachine(ctx, member.Usage)
		switch {
		case err == nil:
			p.Status.Events.Event(p.Pool.Object, corev1.EventTypeNormal, "RollingMachine", "deleted the Machine "+machine.Name+", whose VM is outdated")
		case apierrors.IsForbidden(err):
			p.rolloutFailure = problem.Config("RolloutForbidden", "the worker may not delete Machines; set the chart's rollouts.enabled")
		case !apierrors.IsNotFound(err):
			p.rolloutFailure = fmt.Errorf("deleting the Machine %s: %w", machine.Name, err)
		}
	}
}

// deleteMachine withdraws the Agent's approval first, or the replacement Machine could take the very VM that it is to
// replace. A dry run comes before that, so that a Machine which cannot be deleted is left as it was.
func (p *pass) deleteMachine(ctx context.Context, usage hub.Usage) error {
	machine := usage.Machine.Machine
	sameMachine := client.Preconditions{UID: &machine.UID}
	if err := p.Hub.Live.Delete(ctx, machine.DeepCopy(), sameMachine, client.DryRunAll); err != nil {
		return err
	}
	if usage.Agent != nil {
		if err := p.withhold(ctx, usage.Agent, plan.Withdraw); err != nil {
			return err
		}
	}
	return p.Hub.Live.Delete(ctx, machine.DeepCopy(), sameMachine)
}
