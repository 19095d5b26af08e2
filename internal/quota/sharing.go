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

// roomOf is what the quota leaves a pool, given what share has worked out.
func (a *account) roomOf(pool *hub.Pool, claimants []*claimant) plan.Quota {
	room := plan.Quota{Name: a.quota.Name}
	vmSize, known := pool.VMSize()
	if !known {
		room.Why = "the PoolQuota " + room.Name + " cannot count a VM until the pool's flavor has been found"
		return room
	}
	size := amountOf(vmSize)
	unclaimed := a.free()
	yields := 0
	for _, c := range claimants {
		if c.key == pool.Key() {
			yields = c.yields
			continue
		}
		unclaimed = unclaimed.plus(c.size, -c.owed)
		room.Contested = room.Contested || c.Waiting > 0
	}
	room.ForMachines = a.free().holds(size)
	room.ForSpares = unclaimed.holds(size)
	if yields > 0 {
		room.ForSpares = -yields
	}
	room.Why = "the PoolQuota " + room.Name + " has no room (" + describe(a.used, a.limits) + "); scale down, or have it raised"
	if room.ForSpares < room.ForMachines && room.Contested {
		room.Why = "the PoolQuota " + room.Name + " keeps its room for the waiting Machines of other pools"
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
	both.Contested = a.Contested || b.Contested
	return &both
}
