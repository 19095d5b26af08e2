package observe

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/plan"
)

// Values of fields that are left unset.
const (
	defaultMaxSize       = 2000
	defaultMaxConcurrent = 50
)

// Limits is the part of the policy that does not depend on the template.
func (w *World) Limits(now time.Time) plan.Policy {
	spec := &w.Pool.Spec
	policy := plan.Policy{
		Spares:           int(spec.Scaling.Spares),
		MaxSize:          defaultMaxSize,
		MaxConcurrent:    cmp.Or(int(spec.Scaling.MaxConcurrent), defaultMaxConcurrent),
		DiscoveryTimeout: spec.DiscoveryTimeout,
		DiscoveryWarning: spec.DiscoveryWarning,
		HoldOnFailure:    spec.Agent.HoldOnFailure.Or(0),
		Approve:          w.approves(),
		AutoApprove:      w.AutoApproves(),
		EjectISO:         spec.ISO.EjectAfterInstall,
		NeedsDevices:     spec.NeedsDevices,
		Retain:           spec.CleanupPolicy == v1alpha1.CleanupRetain,
		ObserveOnly:      spec.ManagementPolicy == v1alpha1.ObserveOnly,
		Paused:           w.Pause(now) != "",
		Deleting:         w.Pool.DeletionTimestamp != nil,
	}
	if spec.Scaling.MaxSize != nil {
		policy.MaxSize = int(*spec.Scaling.MaxSize)
	}
	return policy
}

func (w *World) approves() bool {
	return w.Pool.Spec.Agent.Approve == nil || *w.Pool.Spec.Agent.Approve
}

func (w *World) policy(now time.Time) plan.Policy {
	policy := w.Limits(now)
	spec := &w.Pool.Spec
	if w.NodePool != nil {
		// Under autoscaling there is no spec.replicas.
		policy.Replicas = int(w.NodePool.Status.Replicas)
		policy.Autoscaled = w.NodePool.Spec.Replicas == nil
		if !policy.Autoscaled {
			policy.Replicas = int(*w.NodePool.Spec.Replicas)
		}
	}
	w.addRollout(&policy)
	// ScheduleProblem reports those that are left out.
	policy.Schedules, _ = w.spareSchedules()
	if spec.Scaling.MaxSpares != nil {
		policy.MaxSpares = new(int(*spec.Scaling.MaxSpares))
	}

	// With labels that match nowhere nothing is made, and no VM should look outdated for it.
	domains := w.matchingDomains()
	if len(domains) == 0 {
		domains = spec.Domains
	}
	for _, domain := range domains {
		policy.Domains = append(policy.Domains, plan.Domain{Name: domain, TemplateHash: w.Pool.TemplateHash(domain)})
	}
	rules := w.ISO()
	if rules.Current() {
		policy.ISOHash = rules.URLHash
	}
	if rules.Networked {
		policy.ISORecipe = rules.Status.Recipe
	}
	return policy
}

func (w *World) addRollout(policy *plan.Policy) {
	spec := &w.Pool.Spec
	// Unset is an error here, and means one like everything below one.
	budget, _ := intstr.GetScaledValueFromIntOrPercent(spec.Rollout.MaxUnavailable, policy.Replicas, false)
	policy.MaxUnavailable = max(1, budget)
	policy.RollOutdated = spec.Rollout.Strategy == v1alpha1.RollingUpdate
	policy.Rebalance = spec.Rollout.Rebalance
	policy.MaxAge = spec.Rollout.MaxAge.Or(0)
	policy.Cordoned = spec.Cordoned
	policy.Draining = spec.Draining
	windows, invalid := w.windows()
	policy.Windows = windows
	policy.WindowInvalid = invalid != nil
}

// MostReplicas is how large the NodePool is, or may make itself.
func (w *World) MostReplicas() int {
	if w.NodePool == nil {
		return 0
	}
	most := ptr.Deref(w.NodePool.Spec.Replicas, 0)
	if w.NodePool.Spec.AutoScaling != nil {
		most = max(most, w.NodePool.Spec.AutoScaling.Max)
	}
	return int(most)
}
