package quota

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

// claimant is a pool's standing under a quota, and what comes of it.
type claimant struct {
	key hub.PoolKey
	v1alpha1.QuotaStanding
	size amount
	// aboutToRetire says that it has asked whether a node may go before its replacement, and has not been refused.
	aboutToRetire bool
	// owed is for how many of its waiting Machines room is kept, and yields how many spares it has to give up.
	owed, yields int
}

// share puts waiting Machines before any pool's spares. Every pool works it out alike from the same statuses, so
// together they give up no more spares than are needed.
func (a *account) share() []*claimant {
	var claimants []*claimant
	soon := a.free()
	var spares amount
	for _, pool := range a.pools {
		size, _ := pool.VMSize()
		c := &claimant{key: pool.Key(), QuotaStanding: ptr.Deref(pool.Status.Quota, v1alpha1.QuotaStanding{}), size: amountOf(size)}
		c.aboutToRetire = pool.Status.Rollout.CheckRequest.VM != "" && pool.Status.Survey.TemplateCheck.Failure.Reason == ""
		claimants = append(claimants, c)
		soon = soon.plus(c.size, int(c.Leaving))
		spares = spares.plus(c.size, int(c.Spares))
	}
	// A Machine that would not fit even without any spare must not cost the others theirs.
	for _, c := range claimants {
		c.owed = min(int(c.Waiting), soon.plus(spares, 1).holds(c.size))
		soon = soon.plus(c.size, -c.owed)
	}
	left := func(c *claimant) int { return int(c.Spares) - c.yields }
	for soon.isOverdrawn() && len(claimants) > 0 {
		richest := slices.MaxFunc(claimants, func(x, y *claimant) int { return left(x) - left(y) })
		if left(richest) <= 0 {
			break
		}
		richest.yields++
		soon = soon.plus(richest.size, 1)
	}
	return claimants
}

// neighbours is what the other pools under a quota mean for one of them.
type neighbours struct {
	// reserved is for the successors of their retired nodes, and owed for all their Machines.
	reserved, owed amount
	// releasable is what their spares and their VMs on their way out would free.
	releasable amount
	contest    bool
	// yields is how many spares the one pool has to give up.
	yields int
}

// neighboursOf lets the order of the pools decide between two that want the same room for the same cause.
func neighboursOf(pool *hub.Pool, claimants []*claimant) neighbours {
	var n neighbours
	hasSuccessors := pool.Status.Quota != nil && pool.Status.Quota.Successors > 0
	isEarlier := true
	for _, c := range claimants {
		if c.key == pool.Key() {
			n.yields = c.yields
			isEarlier = false
			continue
		}
		if isEarlier || !hasSuccessors {
			n.reserved = n.reserved.plus(c.size, int(c.Successors))
		}
		n.owed = n.owed.plus(c.size, max(c.owed, int(c.Successors)))
		n.releasable = n.releasable.plus(c.size, int(c.Spares+c.Leaving))
		n.contest = n.contest || c.Waiting > 0 || (isEarlier && c.aboutToRetire)
	}
	return n
}

// roomOf is what the quota leaves a pool, given what share has worked out.
func (a *account) roomOf(pool *hub.Pool, claimants []*claimant) plan.Quota {
	others := neighboursOf(pool, claimants)
	room := plan.Quota{Name: a.quota.Name, Contested: others.contest, ForSpares: -others.yields}
	vmSize, known := pool.VMSize()
	if !known {
		room.Why = "the PoolQuota " + room.Name + " cannot count a VM until the pool's flavor has been found"
		return room
	}
	size := amountOf(vmSize)
	room.ForMachines = a.free().plus(others.reserved, -1).holds(size)
	room.Attainable = a.free().plus(others.releasable, 1).holds(size)
	if others.yields == 0 {
		room.ForSpares = a.free().plus(others.owed, -1).holds(size)
	}
	room.Why = "the PoolQuota " + room.Name + " has no room (" + describe(a.used, a.limits) + "); scale down, or have it raised"
	if a.free().holds(size) > max(0, room.ForSpares) && room.Contested {
		room.Why = "the PoolQuota " + room.Name + " keeps its room for the Machines of other pools"
	}
	return room
}

// tighter returns the room that two quotas leave together, and names the one that leaves less.
func tighter(a *plan.Quota, b plan.Quota) *plan.Quota {
	if a == nil {
		return &b
	}
	both := *a
	if b.ForMachines < a.ForMachines || (b.ForMachines == a.ForMachines && b.ForSpares < a.ForSpares) {
		both = b
	}
	both.ForSpares = min(a.ForSpares, b.ForSpares)
	both.Attainable = min(a.Attainable, b.Attainable)
	both.Contested = a.Contested || b.Contested
	return &both
}
