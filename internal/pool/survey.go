package pool

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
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
	// readOnly says that nothing on the platform is changed. drifted then says that something should be.
	readOnly bool
	drifted  atomic.Bool
	// secretVersion is that of the Secret which was read, if any was.
	secretVersion string
	// platform and listing are nil if the platform could not be read.
	platform platform.Platform
	listing  *platform.Listing
	// site is known if the spec's names were all found.
	site platform.Site
}

// findings is what a survey has to say on the pool.
type findings struct {
	// problem is what is wrong with the login or the spec's names. It keeps VMs from being made.
	problem error
	// These are known only if the platform could be read, and hold nothing up.
	strays, crowded, upkeep plan.Finding
	templateCheck           v1alpha1.TemplateCheck
}

// Survey checks the login and every name in the spec, notices VMs that were changed behind the pool's back, and does
// the upkeep that belongs to no VM's workflow. When all is well it costs one call.
func (m Manager) Survey(ctx context.Context, key hub.PoolKey) (string, error) {
	world, err := m.ReadWorld(ctx, m.Hub.Live, key)
	if err != nil {
		return "", err
	}
	s := &survey{Manager: m, World: world, generation: world.Pool.Generation}
	found, err := s.run(ctx)
	if err != nil {
		return "", err
	}
	if found.problem != nil {
		return "", step.Waiting(problem.Of(found.problem).Message)
	}
	return fmt.Sprintf("looked at %d VMs", len(s.members)), nil
}

func (s *survey) run(ctx context.Context) (findings, error) {
	found, err := s.look(ctx)
	if err != nil {
		return found, err
	}
	// What a cancelled call returned says nothing about the platform.
	if ctx.Err() != nil {
		return found, ctx.Err()
	}
	return found, s.record(ctx, found)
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
	book, slotsErr := s.holdOccupiedSlots(ctx)
	s.site, found.problem = s.platform.Check(ctx)
	// A new spec gives slots up as soon as the pool is unblocked, and must not give up one that a VM has.
	if found.problem == nil && !s.Pool.PlatformReady() {
		found.problem = slotsErr
	}
	if found.problem == nil {
		if err := s.unblock(ctx); err != nil {
			return found, err
		}
	}

	// VMs are found by their identity, so they are looked after even while the spec names something that is missing.
	if err := s.examineMembers(ctx); err != nil {
		return found, err
	}
	found.strays, err = s.findStrays(ctx)
	if err != nil {
		return found, err
	}
	crowded, upkeepErr := s.keepApart(ctx)
	upkeepErr = errors.Join(upkeepErr, slotsErr, s.freeDesertedSlots(ctx, book))
	found.upkeep = s.upkeepFailure(upkeepErr)
	if upkeepErr != nil && !s.readOnly {
		s.drifted.Store(true)
	}
	found.templateCheck = s.checkTemplate(ctx)
	if crowded != "" {
		found.crowded = plan.Finding{Reason: "MoreVMsThanHosts", Message: crowded}
	}
	return found, nil
}

func (s *survey) examineMembers(ctx context.Context) error {
	current := vm.Survey{World: s.World, Platform: s.platform, Listing: s.listing, ReadOnly: s.readOnly, UpkeepUntil: time.Now().Add(upkeepBudget)}
	return inParallel(s.Parallelism, s.members, func(_ int, member observe.Member) error {
		unmarked, err := s.VMs.Examine(ctx, current, member)
		if unmarked {
			s.drifted.Store(true)
		}
		return err
	})
}

// checkTemplate answers the request of a rollout that has to retire a node before its replacement is made.
// Each look answers anew, and so notices a remedy.
func (s *survey) checkTemplate(ctx context.Context) v1alpha1.TemplateCheck {
	request := s.Pool.Status.Rollout.CheckRequest
	if request.VM == "" {
		return v1alpha1.TemplateCheck{}
	}
	trade := platform.Trade{ForDevices: request.ForDevices}
	for _, member := range s.members {
		if member.Name == request.VM {
			record := &member.Status.Record
			trade.InstanceUUID = record.InstanceUUID
			trade.Size = record.Size
			trade.Remains = vm.RemainsOf(record, member.Status.VM.OwnerUID)
			trade.Remains.KeepSystemDisk = s.Pool.KeepsSystemDiskOf(member.Member)
		}
	}
	err := s.platform.CheckTemplate(ctx, trade)
	check := v1alpha1.TemplateCheck{Failure: v1alpha1.Finding(findingOf(err))}
	// A fault that may pass says nothing about the template, so the request stays open.
	if err == nil || problem.Of(err).NeedsPerson {
		check.Request = request
	}
	return check
}

// upkeepFailure gives the failure of the pool's own upkeep, or else the first of a VM's.
func (s *survey) upkeepFailure(ofPool error) plan.Finding {
	if ofPool != nil {
		return findingOf(ofPool)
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
		mayEject := s.Pool.Spec.ISO.EjectAfterInstall || member.Status.ISOEjection != nil
		if mayEject && !s.readOnly {
			linked.Usage, err = s.Hub.CachedUsage(ctx, s.Host(member))
			if err != nil {
				return err
			}
		}
		s.members = append(s.members, linked)
	}
	return nil
}

// spreadOf names the VMs to keep apart. They join after their power-on, which the wish could otherwise block.
func spreadOf(pool *hub.Pool, members []observe.Member) platform.Spread {
	spread := platform.Spread{Wanted: pool.Spec.AntiAffinity, Recorded: pool.Status.AntiAffinity}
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
	frozen := s.Policy(s.World).Frozen()
	spread.ReadOnly = frozen || s.readOnly
	spread.Recheck = s.Pool.Status.Survey.Drifted && !spread.ReadOnly
	// A change to the VMs shows in the status, so the pass asks for that upkeep by itself.
	if s.readOnly && !frozen && !spread.Changed() && !s.Pool.Status.Survey.Drifted {
		spread.Drifted = func() { s.drifted.Store(true) }
	}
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
	if s.Pool.PlatformReady() || len(s.members) == 0 || s.readOnly {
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
		pool.Status.Survey.Flavor = s.site.Flavor
		s.setNetworks(pool)
	case problem.Of(obstacle).NeedsPerson:
		pool.Status.Survey.StalledGeneration = s.generation
	}
	conditions := status.OfPool(pool).At(s.generation)
	conditions.Result(pool.Kind.PlatformCondition, obstacle, "Ready", pool.Kind.Platform+" accepts the login and has all that the spec names")
}

func (s *survey) record(ctx context.Context, found findings) (err error) {
	s.Pool, err = s.Status.Pool(ctx, s.Pool, func(pool *hub.Pool) error {
		// A new spec gets a survey of its own, which may have ended already.
		if pool.Generation != s.generation {
			return nil
		}
		s.setReadiness(pool, found.problem)
		pool.Status.Survey.SecretVersion = s.secretVersion
		if s.listing != nil {
			s.setFindings(pool, found)
		}
		return nil
	})
	return client.IgnoreNotFound(err)
}

func (s *survey) setFindings(pool *hub.Pool, found findings) {
	stored := &pool.Status.Survey
	conditions := status.OfPool(pool).At(s.generation)
	stored.TemplateCheck = found.templateCheck
	stored.StrayVMs = found.strays.Reason != ""
	conditions.While(v1alpha1.ConditionStrayVMs, found.strays)
	conditions.While(v1alpha1.ConditionHostsShared, found.crowded)
	// Only a survey that has tried the upkeep knows whether the drift is mended, and why not.
	if s.readOnly && stored.Drifted {
		return
	}
	stored.Drifted = s.drifted.Load()
	conditions.While(v1alpha1.ConditionUpkeepFailing, found.upkeep)
}
