package preflight

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/slots"
)

// checkSchedules judges the windows, maxAge and the schedules of spares, for a pool that has any.
func checkSchedules(r *Report, pool *hub.Pool) {
	spec := &pool.Spec
	if spec.Rollout.Windows != nil || spec.Rollout.MaxAge != "" || spec.Scaling.Schedules != nil {
		r.judge(Schedules, (&observe.World{Pool: pool}).ScheduleProblem(), "every schedule, duration and zone is valid")
	}
}

// checkChanges says what applying a pool from a file would do to the VMs that it has on the hub.
func (c *checker) checkChanges(ctx context.Context, r *Report, pool *hub.Pool) {
	// otherPools has given it the status of the pool that it would update, if there is one.
	if len(pool.Status.OwnedVMs) == 0 {
		return
	}
	snapshot, err := c.snapshotOf(ctx, pool)
	switch {
	case err != nil:
		r.add(Changes, Warning, "HubUnreadable", "cannot tell which VMs would go: %v; check your permissions", err)
		return
	case !snapshot.DemandKnown:
		r.skip("a NodePool that the pool can follow", Changes)
		return
	}
	r.Changes = plan.Preview(snapshot)
	going := 0
	for _, fate := range r.Changes {
		if fate.Goes && !fate.ForAgeLater {
			going++
		}
	}
	r.add(Changes, Passed, "", "applying it would remove %d of the pool's %d VMs%s", going, len(snapshot.VMs), condition(r, snapshot, going))
	for _, fate := range r.Changes {
		r.add(Changes, Passed, "", "%s", describeFate(fate))
	}
}

// condition says what has to change before any VM goes.
func condition(r *Report, snapshot plan.Snapshot, going int) string {
	switch {
	case going == 0:
		return ""
	case snapshot.Policy.Frozen():
		return ", but not while " + plan.FrozenNote
	case r.Has(Failed):
		return ", but no node goes until a replacement can be made"
	case slices.ContainsFunc(r.Changes, func(fate plan.Fate) bool { return fate.Goes && fate.Machine != "" }):
		// The worker's rights cannot be seen from here.
		return "; a node goes only if the chart's rollouts.enabled is set"
	}
	return ""
}

func describeFate(fate plan.Fate) string {
	what := fate.VM + " (unbound)"
	if fate.Machine != "" {
		what = fate.VM + " (Machine " + fate.Machine + ")"
	}
	if fate.Goes {
		return what + " goes " + fate.When + ", because " + fate.Why
	}
	return what + " stays although " + fate.Why + ": " + fate.When
}

func (c *checker) snapshotOf(ctx context.Context, pool *hub.Pool) (plan.Snapshot, error) {
	world, err := observe.Read(ctx, c.hub, pool)
	if err != nil {
		return plan.Snapshot{}, err
	}
	members, err := hub.ListMembers(ctx, c.hub, pool.Key(), client.InNamespace(pool.Namespace))
	if err != nil {
		return plan.Snapshot{}, err
	}
	excerpt, err := hub.ReadExcerpt(ctx, c.hub, world.AgentNamespace, world.MachineNamespace)
	if err != nil {
		return plan.Snapshot{}, err
	}
	seen, err := world.Observe(ctx, excerpt, &observe.Directory{}, members, time.Now())
	if err != nil {
		return plan.Snapshot{}, err
	}
	// No survey has seen this spec yet. The other checks say whether one would pass.
	seen.Snapshot.Blocked = ""
	if world.MayHaveSlots() {
		book := slots.AsIfSurveyed(ctx, c.hub, world, pool.Status.Networks).Open(members)
		for i := range members {
			seen.Snapshot.VMs[i].Addressing.Changed = book.Addressing(i).Changed
		}
	}
	return seen.Snapshot, nil
}
