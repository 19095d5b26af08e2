package chaos

import (
	"context"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

const maxReplicas = 6

// steer does what the pool's owner might: it scales, and now and then edits the pool.
func (r *run) steer(ctx context.Context) error {
	spec := r.spec.DeepCopy()
	roll := r.script.IntN(20)
	switch {
	case roll < 11:
		return r.scale(ctx, r.script.IntN(maxReplicas+1))
	case roll < 13:
		spec.Scaling.Spares = r.script.Int32N(3)
	case roll == 13:
		spec.Scaling.MaxConcurrent = 1 + r.script.Int32N(5)
	case roll == 14:
		spec.Scaling.MaxSize = new(maxReplicas + maxNeighbourReplicas + 2 + r.script.Int32N(3))
	case roll == 15:
		spec.Template.NumCPUs = 2 + 2*r.script.Int32N(4)
		spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}}[:r.script.IntN(2)]
	case roll == 16:
		spec.Rollout.Strategy = []v1alpha1.RolloutStrategy{v1alpha1.OnDelete, v1alpha1.RollingUpdate}[r.script.IntN(2)]
	case roll == 17:
		spec.Agent.HoldOnFailure = ""
	default:
		return nil
	}
	r.spec = *spec
	return r.restoreSpec(ctx)
}

func (r *run) scale(ctx context.Context, replicas int) error {
	r.replicas = replicas
	return r.Scale(ctx, replicas)
}

func (r *run) restoreSpec(ctx context.Context) error {
	return r.EditPool(ctx, func(pool *v1alpha1.VsphereAgentPool) { r.spec.DeepCopyInto(&pool.Spec) })
}
