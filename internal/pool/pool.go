// Package pool looks after a pool as a whole: a pass observes, plans, records the intents and mirrors the status,
// a survey looks at the platform, and the finish cleans up after a deletion.
package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/quota"
	"github.com/poolforge/poolforge/internal/slots"
	"github.com/poolforge/poolforge/internal/step"
	"github.com/poolforge/poolforge/internal/vm"
)

// Manager runs the steps that concern a pool as a whole.
type Manager struct {
	step.Env
	VMs    vm.Lifecycle
	Images images.Cache
	// Directory must have every pool filed.
	Directory *observe.Directory
	// SurveyInterval is how often all of a healthy pool's VMs are read again.
	SurveyInterval time.Duration
	// HubID names this hub. If it is empty, each pool keeps the name that it has, or gets a generated one.
	HubID string
	// Parallelism is how many members are written or examined at once.
	Parallelism int
}

// Memory is what a pass is told of the earlier ones.
type Memory struct {
	// Announced is the last pass's Next.Announced.
	Announced time.Time
	// Surveyed is the last survey that was run.
	Surveyed Survey
	// RefreshSignal identifies a refresh-iso signal that the pool has yet to record.
	RefreshSignal string
	// InBurst says that many other pools were busy at the last signal.
	InBurst bool
}

// pass is one round of observing, planning and recording.
type pass struct {
	Manager
	*observe.Observation
	memory Memory
	plan   plan.Plan
	// nextSerial is the pool's, after the members that this pass creates.
	nextSerial int64
	// writeFailure is a write that was refused. It shows on the pool, and holds up nothing else.
	writeFailure error
	retirement   retireWork
	quotas       *quota.Ledger
	addresses    addressWork
	// overtaken says for each member whether its record changed before its judgement was written.
	overtaken []bool
}

// Pass observes the pool, applies the rules, records the intents and the status, and says what is to be done next.
func (m Manager) Pass(ctx context.Context, key hub.PoolKey, memory Memory) (Next, error) {
	next, err := m.runPass(ctx, key, memory)
	if problem.Is(err, hub.ReasonNamespaceNotGranted) {
		return m.awaitNamespace(ctx, key, memory, err)
	}
	return next, err
}

func (m Manager) runPass(ctx context.Context, key hub.PoolKey, memory Memory) (Next, error) {
	world, err := m.ReadWorld(ctx, m.Hub.Live, key)
	if errors.Is(err, step.ErrPoolGone) {
		return Next{Gone: true}, m.reportPoolMissing(ctx, key)
	}
	if err != nil {
		return Next{}, err
	}
	// Without the finalizer the pool is either finished, or so new that the starter will signal again.
	if !slices.Contains(world.Pool.Finalizers, key.Kind.PoolFinalizer) {
		return Next{Gone: world.Pool.DeletionTimestamp != nil}, nil
	}
	if err := m.nameHub(ctx, world); err != nil {
		return Next{}, err
	}
	p := &pass{Manager: m, memory: memory, nextSerial: world.Pool.Status.NextSerial}
	if err := p.decide(ctx, world); err != nil {
		return Next{}, err
	}
	p.admitVMs(ctx)
	p.withholdAgents(ctx)
	p.tendSlots(ctx)
	p.rewriteSelectors(ctx)
	if err := p.retireNodes(ctx); err != nil {
		return Next{}, err
	}
	if err := p.mirror(ctx); err != nil {
		return Next{}, err
	}
	return p.next(), nil
}

// decide makes the plan, and creates the records of the VMs that it asks for.
func (p *pass) decide(ctx context.Context, world *observe.World) error {
	members, err := p.Hub.CachedMembers(ctx, world.Pool.Key())
	if err != nil {
		return err
	}
	p.quotas, err = quota.Read(ctx, p.Hub, world.Pool)
	if err != nil {
		return err
	}
	p.addresses.ledger = slots.Read(ctx, p.Hub.Cache, p.Hub.Live, world)
	if err := p.planFor(ctx, world, members); err != nil {
		return err
	}
	p.askPermission(ctx)
	p.addresses.isLive = p.doubtsCachedSlots()
	if !p.addresses.isLive && len(p.plan.Create) == 0 && !p.plan.NeedsLiveNodes && p.retirement.forbidden == "" {
		return nil
	}
	if p.addresses.isLive {
		p.addresses.ledger = slots.Read(ctx, p.Hub.Live, p.Hub.Live, world)
	}
	if p.plan.NeedsLiveNodes {
		p.retirement.liveMachines, err = p.Hub.WithLiveMachines(ctx, world.MachineNamespace)
		if err != nil {
			return err
		}
	}
	// The cache may not show the members that the last pass created, so a plan to create is made again without it.
	members, err = p.liveMembers(ctx)
	if err != nil {
		return err
	}
	err = p.planFor(ctx, world, members)
	if err != nil || len(p.plan.Create) == 0 {
		return err
	}
	p.planWith(p.createMembers(ctx))
	return nil
}

func (p *pass) planFor(ctx context.Context, world *observe.World, members []*hub.Member) (err error) {
	slices.SortFunc(members, func(a, b *hub.Member) int { return cmp.Compare(a.Name, b.Name) })
	members, err = p.enrolAll(ctx, world.Pool, members)
	if err != nil {
		return err
	}
	p.Observation, err = world.Observe(ctx, cmp.Or(p.retirement.liveMachines, p.Hub), p.Directory, members, time.Now())
	if err != nil {
		return err
	}
	p.Snapshot.Since = p.memory.Announced
	p.Snapshot.InBurst = p.memory.InBurst
	p.Snapshot.Policy.NoDeletions = p.NoDeletions
	p.Snapshot.FromCache = p.retirement.liveMachines == nil
	p.Snapshot.Forbidden = p.retirement.forbidden
	p.openBook()
	p.quotas.Tell(&p.Snapshot, members)
	p.plan = plan.Make(p.Snapshot)
	return nil
}

// planWith plans once more with the members that were just created, so that their VMs start in this same pass.
func (p *pass) planWith(created []*hub.Member) {
	for _, member := range created {
		p.Add(observe.Member{Member: member})
	}
	p.openBook()
	p.planAgain()
}

// planAgain follows a write that the first plan asked for.
func (p *pass) planAgain() {
	p.quotas.Tell(&p.Snapshot, recordsOf(p.Members))
	if p.writeFailure != nil {
		p.Snapshot.Blocked = p.writeFailure.Error()
	}
	// People are shown the actions that led to the write.
	first := p.plan
	p.plan = plan.Make(p.Snapshot)
	p.plan.Actions = first.Actions
	p.plan.Demand = first.Demand
	p.plan.Decision = first.Decision
	if len(p.plan.Create) > 0 {
		p.plan.Next = p.Snapshot.Now
	}
}

// inParallel runs work for each item, a few at a time, and returns the first error.
func inParallel[T any](limit int, items []T, work func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error { return work(i, item) })
	}
	return group.Wait()
}
