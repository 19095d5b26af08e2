package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

// withholdAgents keeps from Machines the Agents that the plan names.
func (p *pass) withholdAgents(ctx context.Context) {
	err := inParallel(p.Parallelism, p.plan.Withhold, func(_ int, withhold plan.Withhold) error {
		seen := p.Members[withhold.VM].Agent
		if err := p.withhold(ctx, seen, withhold.How); err != nil {
			return fmt.Errorf("keeping the Agent %s from Machines failed: %w", seen.Name, err)
		}
		return nil
	})
	p.writeFailure = errors.Join(p.writeFailure, err)
}

func (p *pass) withhold(ctx context.Context, seen *hub.Agent, how plan.Withholding) error {
	_, err := hub.Patch(ctx, p.Hub.Live, seen, func(agent *hub.Agent) error {
		// A Machine that has bound the Agent since the plan was made needs it as it is.
		claimant := agent.Labels[hub.LabelMachineRef]
		if agent.Bound() && (how != plan.Withdraw || claimant != seen.Labels[hub.LabelMachineRef]) {
			return nil
		}
		switch how {
		case plan.Withdraw:
			p.Withdraw(agent)
		case plan.Fence:
			agent.SetFence()
		case plan.Park:
			metav1.SetMetaDataLabel(&agent.ObjectMeta, hub.LabelMachineRef, cmp.Or(claimant, hub.Parked))
		}
		return nil
	})
	return client.IgnoreNotFound(err)
}
