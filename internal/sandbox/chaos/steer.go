package chaos

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

const maxReplicas = 6

// steer does what the pool's owner might: it scales, and now and then edits the pool or has a VM replaced.
func (r *run) steer(ctx context.Context) error {
	spec := r.spec.DeepCopy()
	roll := r.script.IntN(24)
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
	case roll == 18:
		spec.Rollout.Rebalance = !spec.Rollout.Rebalance
	case roll < 21:
		r.chooseDomainStates(spec.VSphere.FailureDomains)
	case roll < 23:
		return r.askForReplacement(ctx)
	default:
		return nil
	}
	r.spec = *spec
	return r.restoreSpec(ctx)
}

// chooseDomainStates leaves at least one domain active, so that the pool can come to rest.
func (r *run) chooseDomainStates(domains []v1alpha1.FailureDomain) {
	for i := range domains {
		domains[i].State = v1alpha1.DomainActive
	}
	states := []v1alpha1.DomainState{v1alpha1.DomainActive, v1alpha1.DomainCordoned, v1alpha1.DomainDraining}
	domains[r.script.IntN(len(domains))].State = states[r.script.IntN(len(states))]
}

func (r *run) askForReplacement(ctx context.Context) error {
	members, err := r.VsphereAgents(ctx)
	if err != nil || len(members) == 0 {
		return err
	}
	member := &members[r.aim.IntN(len(members))]
	patch := client.MergeFrom(member.DeepCopy())
	metav1.SetMetaDataAnnotation(&member.ObjectMeta, v1alpha1.AnnotationReplace, "true")
	return client.IgnoreNotFound(r.Hub.Client.Patch(ctx, member, patch))
}

func (r *run) scale(ctx context.Context, replicas int) error {
	r.replicas = replicas
	return r.Scale(ctx, replicas)
}

func (r *run) restoreSpec(ctx context.Context) error {
	return r.EditPool(ctx, func(pool *v1alpha1.VsphereAgentPool) { r.spec.DeepCopyInto(&pool.Spec) })
}
