package pool

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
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
