package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/vm"
)

// Look is a survey that changes nothing on the platform, and so needs no workflow. It writes only what differs from
// the status. It returns the pool's platform, or nil if that could not be read.
func (m Manager) Look(ctx context.Context, world *observe.World) (platform.Platform, error) {
	s := &survey{Manager: m, World: world, generation: world.Pool.Generation, readOnly: true}
	if _, err := s.run(ctx); err != nil {
		return nil, err
	}
	if err := s.requestPass(ctx); err != nil || s.listing == nil {
		return nil, err
	}
	return s.platform, nil
}

// Settings names the worker's settings that a plan depends on.
func (m Manager) Settings() string {
	return fmt.Sprintf("disable-deletions=%t hub-id=%s", m.NoDeletions, m.HubID)
}

// requestPass has a pool planned again that was last planned with other settings or slots, since nothing signals their change.
func (s *survey) requestPass(ctx context.Context) error {
	stored := s.Pool.Status
	if stored.ObservedGeneration != s.Pool.Generation || (stored.PlannedWith == s.Settings() && !s.slotsNeedPass(ctx)) {
		return nil
	}
	return s.askForPass(ctx, s.Pool)
}

// askForPass makes a change that the starter signals.
func (m Manager) askForPass(ctx context.Context, pool *hub.Pool) error {
	_, err := m.Status.Pool(ctx, pool, func(pool *hub.Pool) error {
		pool.Status.Survey.PlanRequested = time.Now().UTC().Format(time.RFC3339)
		return nil
	})
	return client.IgnoreNotFound(err)
}

// RemedyInterval is how often a broken pool is looked at, and so how soon a mended Secret is read.
const RemedyInterval = 10 * time.Second

// AwaitsRemedy reports whether a person may be mending something that only a look would notice, such as the Secret.
func AwaitsRemedy(pool *hub.Pool, members []*hub.Member) bool {
	return !pool.PlatformReady() || awaitsAddresses(pool) || slices.ContainsFunc(members, func(member *hub.Member) bool {
		progress := &member.Status.Progress
		return progress.ProvisionFailure.Reason != "" || progress.Release.Failure.Reason != "" || progress.Trouble.Reason == vm.ReasonServerChanged
	})
}
