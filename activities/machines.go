package activities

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
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

func (p *pass) rewriteSelectors(ctx context.Context) {
	p.failure = errors.Join(p.failure, each(len(p.plan.Reselect), func(i int) error {
		_, err := status.Patch(ctx, p.Hub.Live, p.Pairs[p.plan.Reselect[i]].AgentMachine, func(am *hub.AgentMachine) error {
			if am.AgentName() == "" {
				am.Spec.AgentLabelSelector = observe.Narrowed(am.Spec.AgentLabelSelector, p.Overlapping)
			}
			return nil
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("rewriting the selector of the AgentMachine %s failed: %w", p.plan.Reselect[i], err)
		}
		return nil
	}))
}

// deleteMachines has Cluster API drain outdated nodes. Their VMs are released like any other afterwards.
func (p *pass) deleteMachines(ctx context.Context) {
	for _, member := range p.Members {
		if pair := member.Machine; pair != nil && pair.Machine != nil && pair.Key.Namespace == p.MachineNamespace &&
			slices.Contains(p.plan.DeleteMachines, pair.Key.Name) {
			switch err := p.roll(ctx, member); {
			case err == nil:
				p.Status.Events.Event(p.Pool, corev1.EventTypeNormal, "RollingMachine", "deleted the Machine "+pair.Key.Name+", whose VM is outdated")
			case apierrors.IsForbidden(err):
				p.rolloutFailure = problem.Config("RolloutForbidden", "the worker may not delete Machines; set the chart's rollouts.enabled")
			case !apierrors.IsNotFound(err):
				p.rolloutFailure = fmt.Errorf("deleting the Machine %s: %w", pair.Key.Name, err)
			}
		}
	}
}

// roll withdraws the approval first. Otherwise the replacement Machine could take the very VM it is to replace.
func (p *pass) roll(ctx context.Context, member observe.Member) error {
	machine := member.Machine.Machine
	same := client.Preconditions{UID: &machine.UID}
	if err := p.Hub.Live.Delete(ctx, machine.DeepCopy(), same, client.DryRunAll); err != nil {
		return err
	}
	if member.Agent != nil {
		if _, err := status.Patch(ctx, p.Hub.Live, member.Agent, func(agent *hub.Agent) error {
			agent.Spec.Approved = false
			return nil
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return p.Hub.Live.Delete(ctx, machine.DeepCopy(), same)
}
