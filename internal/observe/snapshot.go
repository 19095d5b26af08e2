package observe

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

// Observation is a snapshot and the objects behind it.
type Observation struct {
	*World
	Snapshot plan.Snapshot
	// Members parallels the snapshot's VMs.
	Members     []Member
	Pairs       map[string]hub.Pair
	Overlapping []*hub.Pool
	// Demand is the DemandProblem.
	Demand error
	// MachinesUnwatched says that the cache lacks the namespace of the NodePool's Machines, so that none is seen to wait.
	MachinesUnwatched bool

	MatchingAgents, BoundAgents int32
}

// Member is a VM's record with its Agent and Machine.
type Member struct {
	*hub.Member
	hub.Usage
}

// Observe builds a snapshot from the caches and the pool's members.
func (w *World) Observe(ctx context.Context, c *hub.Clients, directory *Directory, members []*hub.Member, now time.Time) (*Observation, error) {
	o := &Observation{World: w, Pairs: map[string]hub.Pair{}}
	o.Snapshot = plan.Snapshot{Now: now, Policy: w.policy(now), RecordKind: w.Pool.Kind.Member, InfraEnvGone: w.InfraEnv == nil}
	o.Snapshot.ISOProven = w.ISO().Proven()
	o.Snapshot.Generation = w.Pool.Generation
	o.Snapshot.Rollout = w.Pool.Status.Rollout
	o.Snapshot.TemplateCheck = w.Pool.Status.Survey.TemplateCheck
	o.Snapshot.DemandHistory = w.Pool.Status.DemandHistory
	// An edit may be the remedy, so it deserves a try at once.
	if w.Pool.Status.ObservedGeneration == w.Pool.Generation {
		o.Snapshot.Backoff = w.Pool.Status.Backoff
		o.Snapshot.FullDomains = w.Pool.Status.FullDomains
		o.Snapshot.FailedDomains = w.Pool.Status.FailedDomains
	}
	neighbours, err := directory.neighbours(ctx, c.Cache, w)
	if err != nil {
		return nil, err
	}
	o.Overlapping, err = w.Overlapping(ctx, c.Cache, neighbours)
	if err != nil {
		return nil, err
	}
	rivals, err := hub.AllPools(ctx, c.Cache, client.MatchingFields{hub.IndexNodePool: w.nodePoolKey().String()})
	if err != nil {
		return nil, err
	}
	o.Demand = w.DemandProblem(rivals)
	for _, member := range members {
		usage, err := c.CachedUsage(ctx, w.Host(member))
		if err != nil {
			return nil, err
		}
		o.Add(Member{member, usage})
	}
	if err := o.readDemand(ctx, c.Cache, directory); err != nil {
		return nil, err
	}
	// This comes last, because a wrong name in the spec also leads to a namespace that is not watched.
	unwatched := hub.RequireWatched(c.Namespaces, w.MachineNamespace, HoldsMachines)
	o.MachinesUnwatched = unwatched != nil
	// With ClusterRoles a Machine that takes a spare can be read wherever it is, so the pool can still keep spares.
	if o.Demand == nil && c.NamespacedRoles {
		o.Demand = unwatched
	}
	if err := o.countAgents(ctx, c.Cache, directory); err != nil {
		return nil, err
	}
	o.Snapshot.DemandKnown = o.Demand == nil
	o.Snapshot.Blocked = o.obstacle()
	return o, nil
}

func (o *Observation) obstacle() string {
	switch {
	case o.Demand != nil:
		return v1alpha1.ConditionDemandFound + " is False"
	case o.InfraEnvProblem() != nil:
		return v1alpha1.ConditionInfraEnvAvailable + " is False"
	case !o.Pool.PlatformReady():
		return o.Pool.Kind.PlatformCondition + " is not True"
	case !o.ISO().Usable() && !o.Snapshot.Policy.Frozen():
		return v1alpha1.ConditionISOReady + " is not True"
	}
	return ""
}

// Add puts a member into the snapshot.
func (o *Observation) Add(member Member) {
	o.Members = append(o.Members, member)
	o.Snapshot.VMs = append(o.Snapshot.VMs, o.VM(member.Member, member.Usage))
}
