package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/vm"
)

// listTimeout reports a platform that hangs on every pool that waits for it, and not on one pool after another.
const listTimeout = 90 * time.Second

// list reads the platform's VMs. It starts again if the Secret changes meanwhile, because a wrong address can make it hang.
func (s *survey) list(ctx context.Context) error {
	for {
		err := s.listOnce(ctx)
		if !errors.Is(err, errSecretChanged) {
			return err
		}
	}
}

var errSecretChanged = errors.New("the Secret has changed")

func (s *survey) listOnce(ctx context.Context) (err error) {
	s.platform, s.secretVersion, err = s.OpenVersioned(ctx, s.Pool)
	if err != nil {
		return err
	}
	// Pools on one server share a listing, unless this one has a reason to expect a change.
	maxAge := s.SurveyInterval / 2
	if !s.Pool.PlatformReady() || spreadOf(s.Pool, s.members).Changed() || slices.ContainsFunc(s.members, isFailing) {
		maxAge = min(maxAge, vm.FreshListing)
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go s.abandonOnNewSecret(ctx, s.Pool, s.secretVersion, abandon)
	s.listing, err = s.platform.List(ctx, maxAge)
	if err != nil && errors.Is(context.Cause(ctx), errSecretChanged) {
		return errSecretChanged
	}
	return err
}

func (m Manager) abandonOnNewSecret(ctx context.Context, pool *hub.Pool, version string, abandon context.CancelCauseFunc) {
	changed := func(ctx context.Context) (bool, error) {
		secret, err := pool.Secret(ctx, m.Hub.Live, m.AnySecret)
		return err == nil && secret.ResourceVersion != version, nil
	}
	if wait.PollUntilContextCancel(ctx, RemedyInterval, false, changed) == nil {
		abandon(errSecretChanged)
	}
}

func isFailing(member observe.Member) bool {
	progress := &member.Status.Progress
	failed := progress.ProvisionFailure.Reason != "" || progress.Trouble.Reason != "" || progress.Release.Failure.Reason != ""
	return failed || member.Status.VM.Phase == v1alpha1.PhaseOrphaned
}
