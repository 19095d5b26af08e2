package vsphere

import (
	"context"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/internal/platform"
)

const (
	// watchWait is how long vCenter may sit on a wait when nothing changes.
	watchWait = 4 * time.Minute
	// watchTimeout ends a wait whose connection has died in silence.
	watchTimeout = watchWait + 30*time.Second
	// watchPause lets changes gather between two waits, so that a burst costs few calls.
	watchPause = 2 * time.Second
	// watchPage is the most VMs in one answer.
	watchPage = 500
)

// Watch reports every VM and then each change, until ctx ends, the session is closed or a call fails.
func (s *Session) Watch(ctx context.Context, changed func(id string, vm *platform.Summary)) error {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.lifetime, cancel)
	defer stop()

	err := s.watch(watching, changed)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.isClosed():
		return s.closedProblem()
	}
	return s.explain("watching the VMs", err)
}

func (s *Session) watch(ctx context.Context, changed func(id string, vm *platform.Summary)) error {
	if err := s.Connect(ctx); err != nil {
		return err
	}
	if err := s.destroyLeftovers(ctx); err != nil {
		return err
	}
	var objects watchObjects
	defer s.discard(ctx, &objects)
	if err := s.createWatchObjects(ctx, &objects); err != nil {
		return err
	}
	vms := watchedVMs{byID: map[string]*VM{}, changed: changed}
	version := ""
	for {
		updates, err := s.waitForUpdates(ctx, objects.collector, version)
		if err != nil {
			return err
		}
		if updates != nil {
			version = updates.Version
			if err := vms.merge(updates); err != nil {
				return err
			}
		}
		if isTruncated(updates) {
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(watchPause):
		}
	}
}

// waitForUpdates returns nil if nothing has changed in time. It does not renew the login, since the collector ends with it.
func (s *Session) waitForUpdates(ctx context.Context, collector moRef, version string) (*types.UpdateSet, error) {
	answer, err := methods.WaitForUpdatesEx(ctx, longPoll{s.soap}, &types.WaitForUpdatesEx{
		This:    collector,
		Version: version,
		Options: &types.WaitOptions{MaxWaitSeconds: new(int32(watchWait / time.Second)), MaxObjectUpdates: watchPage},
	})
	if err != nil {
		return nil, err
	}
	return answer.Returnval, nil
}

// isTruncated reports whether vCenter has more to send at once.
func isTruncated(updates *types.UpdateSet) bool {
	return updates != nil && ptr.Deref(updates.Truncated, false)
}
