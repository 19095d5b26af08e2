package chaos

import (
	"context"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
)

// failHeldSpare sets holdOnFailure, and deletes the Agent of a spare. The setting stays until the pool is steered away
// from it, so the VMs that later faults break are held too.
func (r *run) failHeldSpare(ctx context.Context) error {
	r.spec.Agent.HoldOnFailure = "10s"
	r.spec.Scaling.Spares = max(1, r.spec.Scaling.Spares)
	if err := r.restoreSpec(ctx); err != nil {
		return err
	}
	isSpare := func(agent *actors.Agent) bool {
		return agent.Free() && agent.Labels[sandbox.PoolLabel] == sandbox.PoolName
	}
	spare, err := awaitTarget(ctx, r, callPatience, r.Agents, isSpare)
	if err != nil {
		return err
	}
	return r.deleteAgent(ctx, spare)
}
