package quota

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// Ledger is the quotas of one pool.
type Ledger struct {
	clients  *hub.Clients
	pool     *hub.Pool
	accounts []*account
	// asked says that Admit has run, so that what is still unadmitted was refused.
	asked bool
}

// Read returns a pool's ledger as the cache has it. That is good enough to plan with.
func Read(ctx context.Context, clients *hub.Clients, pool *hub.Pool) (*Ledger, error) {
	found, err := covering(ctx, clients, pool.Namespace)
	if err != nil {
		return nil, err
	}
	ledger := &Ledger{clients: clients, pool: pool}
	for _, s := range found {
		opened, err := open(ctx, clients.Cache, clients.Cache, s)
		if err != nil {
			return nil, err
		}
		ledger.accounts = append(ledger.accounts, opened)
	}
	return ledger, nil
}

// Tell puts what the quotas say into a snapshot, whose VMs parallel the members.
func (l *Ledger) Tell(snapshot *plan.Snapshot, members []*hub.Member) {
	snapshot.Quota = nil
	size, known := l.pool.VMSize()
	for _, a := range l.accounts {
		// The pass may know records that the cache does not, or know them better.
		listed := admissionsOf(a.quota)
		for _, member := range members {
			if _, counted := a.charged[member.UID]; !counted {
				a.charge(member, l.pool, listed)
			}
		}
		snapshot.Quota = tighter(snapshot.Quota, a.roomOf(l.pool, a.share()))
	}
	for i, member := range members {
		vm := &snapshot.VMs[i]
		vm.Unadmitted = slices.ContainsFunc(l.accounts, func(a *account) bool {
			return isUnmade(member, l.pool) && (!known || !covers(a.admitted[member.UID], size))
		})
		vm.PartlyAdmitted = vm.Unadmitted && known && !l.asked &&
			slices.ContainsFunc(l.accounts, func(a *account) bool { return a.admitted[member.UID].CPUs > 0 })
		// The step's refusal stays on record until the VM is made.
		if !vm.Unadmitted && vm.ProvisionFailure.Reason == plan.ReasonPoolQuota {
			vm.ProvisionFailure = plan.Finding{}
		}
		vm.FreesTooLittle = slices.ContainsFunc(l.accounts, func(a *account) bool { return a.roomWithout(member.UID).holds(amountOf(size)) == 0 })
	}
}

// Admit asks each quota for the members' VMs, in their order. Those that do not fit stay unadmitted.
func (l *Ledger) Admit(ctx context.Context, members []*hub.Member) error {
	size, _ := l.pool.VMSize()
	l.asked = true
	var updated []*account
	for _, cached := range l.accounts {
		var agreed []*hub.Member
		current, err := update(ctx, l.clients, cached.quota.Name, func(a *account) {
			agreed = slices.DeleteFunc(slices.Clone(members), func(member *hub.Member) bool { return !a.admit(member.UID, size) })
		})
		if err != nil {
			return fmt.Errorf("entering new VMs in the PoolQuota %s failed: %w", cached.quota.Name, err)
		}
		if current != nil {
			members = agreed
			updated = append(updated, current)
		}
	}
	l.accounts = updated
	return nil
}

// contention is patient, because every pool of a tenant may write the one quota at once.
var contention = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}

// update is the only writer of a quota's status. It returns the account as written, or nil if the quota is gone.
func update(ctx context.Context, clients *hub.Clients, name string, change func(*account)) (updated *account, err error) {
	err = retry.RetryOnConflict(contention, func() error {
		updated = nil
		quota, err := hub.Get[v1alpha1.PoolQuota](ctx, clients.Live, client.ObjectKey{Name: name})
		if quota == nil {
			return err
		}
		s, err := scopeOf(ctx, clients, quota)
		if err != nil {
			return err
		}
		updated, err = open(ctx, clients.Cache, clients.Live, s)
		if err != nil {
			return err
		}
		change(updated)
		status := updated.status()
		if hub.Equal(status, quota.Status) {
			return nil
		}
		updated.quota = quota.DeepCopy()
		updated.quota.Status = status
		return clients.Live.Status().Update(ctx, updated.quota)
	})
	return updated, err
}

// Confirm is the last word before a VM is made: it fails unless every quota of the pool has admitted that VM.
func Confirm(ctx context.Context, clients *hub.Clients, pool *hub.Pool, member *hub.Member) error {
	found, err := covering(ctx, clients, pool.Namespace)
	if err != nil {
		return err
	}
	size, known := pool.VMSize()
	admits := func(quota *v1alpha1.PoolQuota) bool { return known && covers(admissionsOf(quota)[member.UID], size) }
	for _, s := range found {
		// An entry stays until its VM is made, so a cache that has it is right.
		if admits(s.quota) {
			continue
		}
		current, err := hub.Get[v1alpha1.PoolQuota](ctx, clients.Live, client.ObjectKeyFromObject(s.quota))
		if err != nil {
			return err
		}
		if current != nil && !admits(current) {
			return problem.Transient(plan.ReasonPoolQuota, "the PoolQuota %s has not admitted the VM; see what it has room for", s.quota.Name)
		}
	}
	return nil
}
