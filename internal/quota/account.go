package quota

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// account is a quota with all that counts against it.
type account struct {
	scope
	pools        []*hub.Pool
	limits, used amount
	// charged has what each record counts for, and admitted the entries that are still needed.
	charged  map[types.UID]amount
	admitted map[types.UID]v1alpha1.VMSize
}

// open adds up the records that a reader has. The pools always come from the cache, because they only give estimates.
func open(ctx context.Context, cache, records client.Reader, s scope) (*account, error) {
	a := &account{scope: s, limits: limitsOf(s.quota.Spec.Hard), charged: map[types.UID]amount{}, admitted: map[types.UID]v1alpha1.VMSize{}}
	listed := admissionsOf(s.quota)
	for _, namespace := range s.namespaces {
		pools, err := hub.AllPools(ctx, cache, client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		a.pools = append(a.pools, pools...)
	}
	members, err := membersIn(ctx, records, s.namespaces)
	if err != nil {
		return nil, err
	}
	byKey := map[hub.PoolKey]*hub.Pool{}
	for _, pool := range a.pools {
		byKey[pool.Key()] = pool
	}
	for _, member := range members {
		a.charge(member, byKey[member.PoolKey()], listed)
	}
	slices.SortFunc(a.pools, func(x, y *hub.Pool) int {
		return cmp.Or(cmp.Compare(x.Key().String(), y.Key().String()), cmp.Compare(x.Kind.Name, y.Kind.Name))
	})
	return a, nil
}

func admissionsOf(quota *v1alpha1.PoolQuota) map[types.UID]v1alpha1.VMSize {
	sizes := map[types.UID]v1alpha1.VMSize{}
	for _, admission := range quota.Status.Admitted {
		sizes[admission.UID] = admission.Size
	}
	return sizes
}

// mostLists is for how many namespaces the records are listed one by one. A selector can cover hundreds.
const mostLists = 8

func membersIn(ctx context.Context, reader client.Reader, namespaces []string) ([]*hub.Member, error) {
	if len(namespaces) > mostLists {
		all, err := hub.AllMembers(ctx, reader)
		return slices.DeleteFunc(all, func(member *hub.Member) bool { return !slices.Contains(namespaces, member.Namespace) }), err
	}
	var all []*hub.Member
	for _, namespace := range namespaces {
		members, err := hub.AllMembers(ctx, reader, client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		all = append(all, members...)
	}
	return all, nil
}

// isUnmade reports whether a record is known to have no VM. The step asks the quota only after it has looked for one.
func isUnmade(member *hub.Member, pool *hub.Pool) bool {
	if member.Status.Record.ID != "" {
		return false
	}
	if member.Status.Progress.ProvisionFailure.Reason == plan.ReasonPoolQuota {
		return true
	}
	if pool == nil {
		return member.Status.Record.CreatingSince == nil && member.Status.VM.BIOSUUID == ""
	}
	return (&observe.World{Pool: pool}).Stage(member) == plan.Pending
}

// charge counts a record for its VM's size. Until that is known it counts for what was admitted, or else for the template.
func (a *account) charge(member *hub.Member, pool *hub.Pool, listed map[types.UID]v1alpha1.VMSize) {
	estimate, isAdmitted := listed[member.UID]
	if !isAdmitted && isUnmade(member, pool) {
		return
	}
	if !isAdmitted && pool != nil {
		estimate, _ = pool.VMSize()
	}
	actual := member.Status.Record.Size
	if isAdmitted && (actual.CPUs == 0 || member.Status.Record.PoweredOnAt == nil) {
		a.admitted[member.UID] = estimate
		actual = v1alpha1.VMSize{}
	}
	// Of a VM that was adopted, only the system disk is on record.
	if pool != nil && member.Status.Record.ISOPath == "" && len(member.Status.Record.Disks) < pool.Spec.Disks {
		actual.DiskBytes = max(actual.DiskBytes, estimate.DiskBytes)
	}
	a.set(member.UID, v1alpha1.VMSize{
		CPUs:      cmp.Or(actual.CPUs, estimate.CPUs),
		MemoryMiB: cmp.Or(actual.MemoryMiB, estimate.MemoryMiB),
		DiskBytes: cmp.Or(actual.DiskBytes, estimate.DiskBytes),
	})
}

func (a *account) set(record types.UID, size v1alpha1.VMSize) {
	a.used = a.used.plus(a.charged[record], -1).plus(amountOf(size), 1)
	a.charged[record] = amountOf(size)
}

func (a *account) free() amount { return a.limits.plus(a.used, -1) }

// roomWithout is what would be free if a record did not count.
func (a *account) roomWithout(record types.UID) amount { return a.free().plus(a.charged[record], 1) }

// covers reports whether an admission is enough for a VM of a size. No admission is enough for none.
func covers(admitted, size v1alpha1.VMSize) bool {
	return admitted.CPUs > 0 && largest(admitted, size) == admitted
}

func largest(a, b v1alpha1.VMSize) v1alpha1.VMSize {
	return v1alpha1.VMSize{CPUs: max(a.CPUs, b.CPUs), MemoryMiB: max(a.MemoryMiB, b.MemoryMiB), DiskBytes: max(a.DiskBytes, b.DiskBytes)}
}

// admit reports whether the quota agrees to a VM. An entry never shrinks, because a step may be making what it allowed.
func (a *account) admit(record types.UID, size v1alpha1.VMSize) bool {
	if covers(a.admitted[record], size) {
		return true
	}
	size = largest(size, a.admitted[record])
	if a.roomWithout(record).holds(amountOf(size)) == 0 {
		return false
	}
	a.admitted[record] = size
	a.set(record, size)
	return true
}

// status is the quota's as the account has it.
func (a *account) status() v1alpha1.PoolQuotaStatus {
	status := v1alpha1.PoolQuotaStatus{ObservedGeneration: a.quota.Generation, Used: a.used.stored(), Conditions: slices.Clone(a.quota.Status.Conditions)}
	for record, size := range a.admitted {
		status.Admitted = append(status.Admitted, v1alpha1.Admission{UID: record, Size: size})
	}
	slices.SortFunc(status.Admitted, func(x, y v1alpha1.Admission) int { return cmp.Compare(x.UID, y.UID) })

	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: a.quota.Generation}
	switch {
	case a.invalid != nil:
		ready.Reason = problem.Of(a.invalid).Reason
		ready.Message = problem.Of(a.invalid).Message
	case a.free().isOverdrawn():
		ready.Reason = "Exceeded"
		ready.Message = describe(a.used, a.limits) + "; no node is removed for it, and no VM is made until there is room"
	default:
		ready.Status = metav1.ConditionTrue
		ready.Reason = "Enforced"
		ready.Message = describe(a.used, a.limits)
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}
