package vsphere

import (
	"context"
	"time"

	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

// watchCleanupTimeout bounds the clean-up after a watch, which goes on after its caller has given up.
const watchCleanupTimeout = 2 * time.Second

// watchObjects are what a watch keeps in vCenter. One that was not made is the zero value.
type watchObjects struct{ view, collector moRef }

// createWatchObjects notes each object as it is made, so that a failure leaves none unknown.
func (s *Session) createWatchObjects(ctx context.Context, objects *watchObjects) error {
	vms, err := view.NewManager(s.vim).CreateContainerView(ctx, s.vim.ServiceContent.RootFolder, []string{vmType}, true)
	if err != nil {
		return err
	}
	objects.view = vms.Reference()
	collector, err := property.DefaultCollector(s.vim).Create(ctx)
	if err != nil {
		return err
	}
	objects.collector = collector.Reference()
	// Without partial updates, each change carries the whole value of one of the properties.
	_, err = collector.CreateFilter(ctx, types.CreateFilter{Spec: types.PropertyFilterSpec{
		PropSet:   []types.PropertySpec{{Type: vmType, PathSet: summaryProperties}},
		ObjectSet: []types.ObjectSpec{objectsListedBy(objects.view, "view")},
	}})
	return err
}

// discard destroys a watch's objects. A login can outlast many outages, so any that stay are left to the next watch.
func (s *Session) discard(ctx context.Context, objects *watchObjects) {
	// The logout takes them with it.
	if s.isClosed() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), watchCleanupTimeout)
	defer cancel()
	if err := s.destroyWatchObjects(ctx, *objects); err != nil {
		s.leftovers.Store(*objects, nil)
	}
}

func (s *Session) destroyLeftovers(ctx context.Context) error {
	for objects := range s.leftovers.Range {
		if err := s.destroyWatchObjects(ctx, objects.(watchObjects)); err != nil {
			return err
		}
		s.leftovers.Delete(objects)
	}
	return nil
}

// destroyWatchObjects fails only if vCenter does not answer. A fault means that the object has ended with its login,
// or at least that asking again is of no use. The filter goes with its collector.
func (s *Session) destroyWatchObjects(ctx context.Context, objects watchObjects) error {
	if objects.collector != (moRef{}) {
		_, err := methods.DestroyPropertyCollector(ctx, counted{s.soap}, &types.DestroyPropertyCollector{This: objects.collector})
		if err != nil && !Answered(err) {
			return err
		}
	}
	if objects.view != (moRef{}) {
		_, err := methods.DestroyView(ctx, counted{s.soap}, &types.DestroyView{This: objects.view})
		if err != nil && !Answered(err) {
			return err
		}
	}
	return nil
}
