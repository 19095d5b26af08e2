package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
	"github.com/poolforge/poolforge/internal/vm"
)

// upkeepBudget is how long a survey goes on beginning changes to VMs. The rest are left to the next survey.
const upkeepBudget = 30 * time.Second

// survey is one look at a pool's part of its platform.
type survey struct {
	Manager
	*observe.World
	members []observe.Member
	// generation is that of the spec which is checked.
	generation int64
	// platform and listing are nil if the platform could not be read.
	platform platform.Platform
	listing  *platform.Listing
}

// findings is what a survey has to say on the pool.
type findings struct {
	// problem is what is wrong with the login or the spec's names. It keeps VMs from being made.
	problem error
	// These are known only if the platform could be read, and hold nothing up.
	strays, crowded, upkeep plan.Finding
}

// Survey checks the login and every name in the spec, notices VMs that were changed behind the pool's back, and does
// the upkeep that belongs to no VM's workflow. When all is well it costs one call.
func (m Manager) Survey(ctx context.Context, key hub.PoolKey) (string, error) {
	world, err := m.ReadWorld(ctx, m.Hub.Live, key)
	if err != nil {
		return "", err
	}
	s := &survey{Manager: m, World: world, generation: world.Pool.Generation}
	found, err := s.look(ctx)
	if err != nil {
		return "", err
	}
	// What a cancelled call returned says nothing about the platform.
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if err := s.record(ctx, found); err != nil {
		return "", err
	}
	if found.problem != nil {
		return "", step.Waiting(problem.Of(found.problem).Message)
	}
	return fmt.Sprintf("looked at %d VMs", len(s.members)), nil
}

// look returns the platform's errors as findings, and only the API server's as errors.
func (s *survey) look(ctx context.Context) (found findings, err error) {
	if err := s.readMembers(ctx); err != nil {
		return found, err
	}
	found.problem = s.list(ctx)
	if found.problem != nil {
		return found, nil
	}
	_, found.problem = s.platform.Check(ctx)
	if found.problem == nil {
		if err := s.unblock(ctx); err != nil {
			return found, err
		}
	}

	// VMs are found by their identity, so they are looked after even while the spec names something that is missing.
	current := vm.Survey{World: s.World, Platform: s.platform, Listing: s.listing, UpkeepUntil: time.Now().Add(upkeepBudget)}
	err = inParallel(s.Parallelism, s.members, func(_ int, member observe.Member) error { return s.VMs.Examine(ctx, current, member) })
	if err != nil {
		return found, err
	}
	found.strays, err = s.findStrays(ctx)
	if err != nil {
		return found, err
	}
	crowded, upkeepErr := s.keepApart(ctx)
	found.upkeep = s.upkeepFailure(upkeepErr)
	if crowded != "" {
		found.crowded = plan.Finding{Reason: "MoreVMsThanHosts", Message: crowded}
	}
	return found, nil
}

// upkeepFailure gives the failure of the pool's own upkeep, or else the first of a VM's.
func (s *survey) upkeepFailure(ofPool error) plan.Finding {
	if ofPool != nil {
		failure := problem.Of(ofPool)
		return plan.Finding{Reason: failure.Reason, Message: failure.Message}
	}
	for _, member := range s.members {
		failure := member.Status.Progress.UpkeepFailure
		if failure.Reason != "" {
			return plan.Finding{Reason: failure.Reason, Message: member.Name + ": " + failure.Message}
		}
	}
	return plan.Finding{}
}

func (s *survey) readMembers(ctx context.Context) error {
	members, err := s.Hub.CachedMembers(ctx, s.Pool.Key())
	if err != nil {
		return err
	}
	for _, member := range members {
		linked := observe.Member{Member: member}
		// Only the ejection of the ISO depends on a VM's Agent and Machine.
		if s.Pool.Spec.ISO.EjectAfterInstall {
			linked.Usage, err = s.Hub.CachedUsage(ctx, s.Host(member))
			if err != nil {
				return err
			}
		}
		s.members = append(s.members, linked)
	}
	return nil
}

func (s *survey) list(ctx context.Context) (err error) {
	s.platform, err = s.Open(ctx, s.Pool)
	if err != nil {
		return err
	}
	// Pools on one server share a listing, unless this one has a reason to expect a change.
	maxAge := s.SurveyInterval / 2
	if !s.Pool.PlatformReady() || spreadOf(s.Pool, s.members).Changed() || slices.ContainsFunc(s.members, isFailing) {
		maxAge = min(maxAge, vm.FreshListing)
	}
	s.listing, err = s.platform.List(ctx, maxAge)
	return err
}

func isFailing(member observe.Member) bool {
	progress := &member.Status.Progress
	failed := progress.ProvisionFailure.Reason != "" || progress.Trouble.Reason != "" || progress.Release.Failure.Reason != ""
	return failed || member.Status.VM.Phase == v1alpha1.PhaseOrphaned
}

// spreadOf names the VMs to keep apart. They join after their power-on, which the wish could otherwise block.
func spreadOf(pool *hub.Pool, members []observe.Member) platform.Spread {
	spread := platform.Spread{Recorded: pool.Status.AntiAffinity}
	if !pool.Spec.AntiAffinity {
		return spread
	}
	spread.VMs = map[string]time.Time{}
	for _, member := range members {
		record := &member.Status.Record
		if record.PoweredOnAt != nil && !plan.GivenUp(member.Status.VM.Phase) {
			spread.VMs[record.ID] = record.PoweredOnAt.Time
		}
	}
	return spread
}

func (s *survey) keepApart(ctx context.Context) (crowded string, err error) {
	spread := spreadOf(s.Pool, s.members)
	for _, member := range s.members {
		spread.Owned = append(spread.Owned, member.Status.Record.ID)
	}
	spread.ReadOnly = s.Policy(s.World).Frozen()
	spread.Record = s.spreadRecorder(s.World)
	return s.platform.KeepApart(ctx, spread)
}

// spreadRecorder returns a platform.Spread's Record, which writes to the pool's status.
func (m Manager) spreadRecorder(world *observe.World) func(context.Context, *v1alpha1.AntiAffinityStatus) error {
	return func(ctx context.Context, recorded *v1alpha1.AntiAffinityStatus) (err error) {
		world.Pool, err = m.Status.Pool(ctx, world.Pool, func(pool *hub.Pool) error {
			pool.Status.AntiAffinity = recorded
			return nil
		})
		return err
	}
}

// unblock says at once that the platform is ready, because no VM is made until then and the upkeep can be slow.
func (s *survey) unblock(ctx context.Context) (err error) {
	if s.Pool.PlatformReady() || len(s.members) == 0 {
		return nil
	}
	s.Pool, err = s.Status.Pool(ctx, s.Pool, func(pool *hub.Pool) error {
		s.setReadiness(pool, nil)
		return nil
	})
	return client.IgnoreNotFound(err)
}

func (s *survey) setReadiness(pool *hub.Pool, obstacle error) {
	pool.Status.Survey.ReadyGeneration = 0
	pool.Status.Survey.StalledGeneration = 0
	switch {
	case obstacle == nil:
		pool.Status.Survey.ReadyGeneration = s.generation
	case problem.Of(obstacle).NeedsPerson:
		pool.Status.Survey.StalledGeneration = s.generation
	}
	conditions := status.OfPool(pool).At(s.generation)
	conditions.Result(pool.Kind.PlatformCondition, obstacle, "Ready", pool.Kind.Platform+" accepts the login and has all that the spec names")
}

func (s *survey) record(ctx context.Context, found findings) error {
	_, err := s.Status.Pool(ctx, s.Pool, func(pool *hub.Pool) error {
		s.setReadiness(pool, found.problem)
		if s.listing != nil {
			pool.Status.Survey.StrayVMs = found.strays.Reason != ""
			conditions := status.OfPool(pool).At(s.generation)
			conditions.While(v1alpha1.ConditionStrayVMs, found.strays)
			conditions.While(v1alpha1.ConditionUpkeepFailing, found.upkeep)
			conditions.While(v1alpha1.ConditionHostsShared, found.crowded)
		}
		return nil
	})
	return client.IgnoreNotFound(err)
}
