package pool

import (
	"context"
	"errors"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/quota"
)

// admitVMs asks the PoolQuotas for the VMs that the plan names, and plans with their answer.
func (p *pass) admitVMs(ctx context.Context) {
	if len(p.plan.Admit) == 0 {
		return
	}
	var members []*hub.Member
	for _, i := range p.plan.Admit {
		members = append(members, p.Members[i].Member)
	}
	p.writeFailure = errors.Join(p.writeFailure, p.quotas.Admit(ctx, members))
	p.planAgain()
}

// standing is the plan's, with the room that it was made for.
func (p *pass) standing() *v1alpha1.QuotaStanding {
	standing := p.plan.Standing.DeepCopy()
	if standing != nil {
		standing.PlannedWith = p.Snapshot.Quota.Fingerprint(standing)
	}
	return standing
}

// TendQuotas keeps the status of each PoolQuota current, and has the pools planned again whose room has changed.
// Nothing else tells a pool what its neighbours do.
func (m Manager) TendQuotas(ctx context.Context) error {
	behind, err := quota.Tend(ctx, m.Hub)
	errs := []error{err}
	for _, pool := range behind {
		// A pool whose spec has no plan yet gets one anyway, and one without the finalizer is not planned at all.
		isPlanned := pool.Status.ObservedGeneration == pool.Generation && pool.Status.PlannedWith != ""
		if isPlanned && slices.Contains(pool.Finalizers, pool.Kind.PoolFinalizer) {
			errs = append(errs, m.askForPass(ctx, pool))
		}
	}
	return errors.Join(errs...)
}
