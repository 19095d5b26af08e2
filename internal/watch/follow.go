package watch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
	"github.com/poolforge/poolforge/internal/vm"
)

const (
	// settleTime lets the record catch up with a change that a step of ours has made, which is then no difference.
	settleTime = 3 * time.Second
	// watchRetry is how soon a watch that has broken is begun again.
	watchRetry = 3 * time.Second
	// logInterval keeps a watch that breaks again and again from filling the log.
	logInterval = 5 * time.Minute
)

// follow is the watch of one login, which reports changes to VMs between two looks.
type follow struct {
	watcher  *Watcher
	kind     *hub.Kind
	platform platform.Platform
	stop     context.CancelFunc
	// loggedAt is when listen last logged a break.
	loggedAt time.Time

	mu sync.Mutex
	// unsettled has the latest report on each VM that has yet to be compared with its record.
	unsettled map[string]report
	// revisions has the last Revision of each VM that runs.
	revisions map[string]string
}

// report is what the platform has said of a VM.
type report struct {
	at time.Time
	// vm is nil if the VM is gone.
	vm *platform.Summary
	// reconfigured says that the settings of a running VM were changed, perhaps in a way that its summary does not show.
	reconfigured bool
}

// ensureFollowed notes the pool's login, and starts its watch unless that is running.
func (w *Watcher) ensureFollowed(ctx context.Context, pool *hub.Pool, opened platform.Platform) {
	state := w.stateOf(pool)
	w.mu.Lock()
	defer w.mu.Unlock()
	state.login = opened.Login()
	if w.follows[state.login] != nil {
		return
	}
	// The watch serves other pools too, so it does not log as this one.
	ctx, stop := context.WithCancel(log.IntoContext(ctx, log.Log.WithValues("server", opened.Server())))
	f := &follow{watcher: w, kind: pool.Kind, platform: opened, stop: stop, unsettled: map[string]report{}, revisions: map[string]string{}}
	w.follows[state.login] = f
	w.running.Go(func() { wait.UntilWithContext(ctx, f.listen, watchRetry) })
	w.running.Go(func() { wait.UntilWithContext(ctx, f.compareSettled, time.Second) })
}

// listen only logs the end of a watch. If the platform is at fault, the looks report that on the pools.
func (f *follow) listen(ctx context.Context) {
	err := f.platform.Watch(ctx, f.note)
	if ctx.Err() != nil || time.Since(f.loggedAt) < logInterval {
		return
	}
	f.loggedAt = time.Now()
	log.FromContext(ctx).Info("The watch of the platform has broken, so changes may show only at the next full read", "error", problem.Of(err).Message)
}

func (f *follow) note(id string, vm *platform.Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	earlier, wasRunning := f.revisions[id]
	delete(f.revisions, id)
	reconfigured := f.unsettled[id].reconfigured
	if vm != nil && vm.PoweredOn {
		f.revisions[id] = vm.Revision
		reconfigured = reconfigured || (wasRunning && earlier != vm.Revision)
	}
	f.unsettled[id] = report{at: time.Now(), vm: vm, reconfigured: reconfigured}
}

func (f *follow) takeSettled() map[string]report {
	f.mu.Lock()
	defer f.mu.Unlock()
	settled := map[string]report{}
	for id, reported := range f.unsettled {
		if time.Since(reported.at) >= settleTime {
			settled[id] = reported
			delete(f.unsettled, id)
		}
	}
	return settled
}

// compareSettled leaves a VM that it fails on to the pool's next look.
func (f *follow) compareSettled(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(f.watcher.pools.Parallelism)
	for id, reported := range f.takeSettled() {
		group.Go(func() error { return f.compare(ctx, id, reported) })
	}
	if err := group.Wait(); step.Failed(err) && ctx.Err() == nil {
		log.FromContext(ctx).Info("Could not follow a change to a VM", "error", problem.Of(err).Message)
	}
}

// compare examines the member that has recorded the VM, if there is one.
func (f *follow) compare(ctx context.Context, id string, reported report) error {
	members, err := f.kind.ListMembers(ctx, f.watcher.pools.Hub.Cache, client.MatchingFields{hub.IndexVMID: id})
	if err != nil {
		return err
	}
	listing := platform.NewListing(time.Now())
	if reported.vm != nil {
		listing.Add(*reported.vm)
	}
	for _, member := range members {
		world, err := f.watcher.read(ctx, member.PoolKey())
		if err != nil {
			return err
		}
		// An ID means nothing on another server, and another account may not see the VM.
		if f.watcher.loginOf(world.Pool) != f.platform.Login() {
			continue
		}
		survey := vm.Survey{World: world, Platform: f.platform, Listing: listing, ReadOnly: true, Thorough: reported.reconfigured}
		if _, err := f.watcher.pools.VMs.Examine(ctx, survey, observe.Member{Member: member}); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watcher) loginOf(pool *hub.Pool) string {
	state := w.stateOf(pool)
	w.mu.Lock()
	defer w.mu.Unlock()
	return state.login
}
