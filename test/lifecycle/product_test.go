package lifecycle

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/pool"
	"github.com/poolforge/poolforge/internal/slots"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
	"github.com/poolforge/poolforge/internal/vm"
)

// surveyInterval is short, so that a test that settles has seen a survey with a fresh listing.
const surveyInterval = 10 * time.Second

// product runs the real steps in the order in which the workflows do, one after another. A step that fails is tried
// again in the next round, if a plan still asks for it.
type product struct {
	world *world
	env   step.Env
	// down stops all work, as if no worker ran.
	down bool
	// hubID is the value of --hub-id.
	hubID string

	turns    *vm.Turns
	signals  *signals
	memories map[hub.PoolKey]pool.Memory
	// lookedAt is when the watcher last looked at each pool.
	lookedAt map[hub.PoolKey]time.Time
	// passes counts those of all pools.
	passes int
	// crash ends the step that is running, so that none of its later calls goes through.
	crash func()
	// failures are those of the steps so far.
	failures []error
}

func newProduct(w *world) *product {
	clients := w.api.Clients()
	return &product{
		world:    w,
		env:      step.Env{Hub: clients, Status: status.Writer{Client: clients.Live, Events: w.events}, Drivers: platform.Drivers{hub.VSphere: w.cloud}},
		turns:    &vm.Turns{PerServer: 32},
		signals:  newSignals(w),
		lookedAt: map[hub.PoolKey]time.Time{},
		memories: map[hub.PoolKey]pool.Memory{},
	}
}

func (p *product) vms() vm.Lifecycle { return vm.Lifecycle{Env: p.env, Turns: p.turns} }

func (p *product) pools() pool.Manager {
	return pool.Manager{
		Env:            p.env,
		VMs:            p.vms(),
		Images:         images.Cache{Env: p.env},
		Directory:      &p.signals.router.Directory,
		HubID:          p.hubID,
		SurveyInterval: surveyInterval,
		Parallelism:    1,
	}
}

// work gives each pool a pass if one is due, runs what that asks for, and lets the watcher look.
func (p *product) work() {
	if p.down {
		return
	}
	for _, key := range p.poolKeys() {
		if p.signals.take(key) {
			p.workOn(key)
		}
		p.look(key)
	}
	p.attempt(func(ctx context.Context) (string, error) { return "", p.pools().TendQuotas(ctx) })
}

func (p *product) look(key hub.PoolKey) {
	if time.Since(p.lookedAt[key]) < surveyInterval {
		return
	}
	p.lookedAt[key] = time.Now()
	p.attempt(func(ctx context.Context) (string, error) {
		world, err := p.env.ReadWorld(ctx, p.env.Hub.Cache, key)
		if err == nil {
			_, err = p.pools().Look(ctx, world)
		}
		return "", err
	})
}

// poolKeys names the pools that exist, and those that a member names.
func (p *product) poolKeys() []hub.PoolKey {
	var keys []hub.PoolKey
	for _, resource := range memory.All[*poolResource](p.world.api) {
		keys = append(keys, hub.PoolKey{Kind: hub.VSphere, NamespacedName: client.ObjectKeyFromObject(resource)})
	}
	for _, member := range p.world.members() {
		key := hub.VSphere.ViewMember(member).PoolKey()
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// workOn makes a pass and runs what it asks for. Where a workflow would retry or back off, the next round has another.
func (p *product) workOn(key hub.PoolKey) {
	next, planned := p.plan(key)
	again := !planned || next.Retry != ""
	if next.Finish {
		again = !p.attempt(func(ctx context.Context) (string, error) { return p.pools().Finish(ctx, key) })
	} else {
		again = p.carryOut(key, next) || again
	}
	if again {
		p.signals.wakeAfter(key, 0)
	}
}

func (p *product) plan(key hub.PoolKey) (next pool.Next, planned bool) {
	p.passes++
	p.signals.notice()
	planned = p.attempt(func(ctx context.Context) (note string, err error) {
		next, err = p.pools().Pass(ctx, key, p.memories[key])
		return "", err
	})
	p.signals.notice()
	if next.WakeAfter > 0 {
		p.signals.wakeAfter(key, next.WakeAfter)
	}
	if next.Pool != nil {
		p.memories[key] = pool.Memory{Announced: next.Announced, Surveyed: p.memories[key].Surveyed}
	}
	return next, planned
}

// carryOut reports whether PoolWorkflow would plan again at once.
func (p *product) carryOut(key hub.PoolKey, next pool.Next) (again bool) {
	for _, task := range next.Tasks {
		failures := len(p.failures)
		done := p.runChild(task)
		again = again || (task.Due && !done) || len(p.failures) > failures
		if task.Due {
			p.signals.wakeAfter(key, 30*time.Second)
		}
	}
	if next.RefreshISO {
		p.attempt(func(ctx context.Context) (string, error) { return "", p.refreshISO(ctx, key) })
	}
	if next.Survey.Cause != "" {
		failures := len(p.failures)
		p.attempt(func(ctx context.Context) (string, error) { return p.pools().Survey(ctx, key) })
		// Temporal repeats a survey until it does not fail.
		if len(p.failures) == failures {
			p.memories[key] = pool.Memory{Announced: next.Announced, Surveyed: next.Survey}
		}
	}
	return again || next.RefreshISO || next.Survey.Cause != ""
}

type vmStep func(context.Context, vm.Ref) (string, error)

// runChild reports whether the child has got to its end.
func (p *product) runChild(task pool.Task) bool {
	vms := p.vms()
	var steps []vmStep
	switch {
	case task.Kind == plan.Provision:
		steps = []vmStep{vms.Create}
	case task.Kind == plan.Approve && task.Due:
		steps = []vmStep{vms.Approve}
	case task.Kind == plan.Release:
		steps = []vmStep{vms.Fence, vms.Destroy, vms.RemoveRecords}
	}
	for _, next := range steps {
		if !p.attempt(func(ctx context.Context) (string, error) { return next(ctx, task.VM) }) {
			return false
		}
	}
	return true
}

// attempt runs a step once, and reports whether the next may follow.
func (p *product) attempt(work func(context.Context) (string, error)) bool {
	ctx, cancel := context.WithCancel(log.IntoContext(context.Background(), logr.Discard()))
	defer cancel()
	outer := p.crash
	p.crash = cancel
	defer func() { p.crash = outer }()
	ctx = step.WithHeartbeat(ctx, step.Heartbeat{})
	_, err := work(ctx)
	if step.Failed(err) {
		p.failures = append(p.failures, err)
	}
	return err == nil
}

// refreshISO stands in for the package images, which needs an image service and has tests of its own.
func (p *product) refreshISO(ctx context.Context, key hub.PoolKey) error {
	world, err := p.env.ReadWorld(ctx, p.env.Hub.Live, key)
	if err != nil {
		return err
	}
	store, err := p.env.Open(ctx, world.Pool)
	if err != nil {
		return err
	}
	asked := world.ISO()
	contents, err := p.isoContents(ctx, world)
	if err != nil {
		return err
	}
	// The URL can lag behind the NMStateConfigs, and a file keeps those that it was downloaded with.
	embedded := p.world.network.stored
	name := digest.Short(fmt.Sprint(asked.URLHash, embedded))
	version := v1alpha1.ISOVersion{Datastore: fake.ImageStore, Path: key.Name + "/" + name + ".iso", SHA256: name, SizeBytes: 3}
	for id := range p.world.cloud.Stores {
		p.world.network.inISO[fake.File(id, version.Path)] = embedded
	}
	source := platform.Source{Open: func() io.Reader { return strings.NewReader("iso") }}
	if err := store.PutImage(ctx, platform.Image{Store: version.Datastore, Path: version.Path, Size: version.SizeBytes}, source); err != nil {
		return err
	}
	_, err = p.env.Status.Pool(ctx, world.Pool, func(pool *hub.Pool) error {
		cache := &pool.Status.ISO
		if !slices.Contains(cache.History, version) {
			cache.History = slices.Insert(cache.History, 0, version)
		}
		cache.Datastore = version.Datastore
		cache.Path = version.Path
		cache.SHA256 = version.SHA256
		cache.SizeBytes = version.SizeBytes
		cache.URLHash = asked.URLHash
		cache.ISOContents = contents
		cache.InfraEnvUID = asked.InfraEnvUID
		cache.CheckedAt = status.Now()
		cache.CheckedGeneration = asked.Generation
		status.OfPool(pool).True(v1alpha1.ConditionISOReady, "ISOReady", "the discovery ISO is on the platform")
		return nil
	})
	if err != nil || !hub.HasOwnISODatastores(&world.Pool.Object.(*poolResource).Spec) {
		return err
	}
	// Copies need no image service, so the real step makes them.
	_, err = p.pools().Images.Transfer(ctx, key, images.Download{CopyOnly: true})
	return err
}

func (p *product) isoContents(ctx context.Context, world *observe.World) (contents v1alpha1.ISOContents, err error) {
	if len(world.Pool.Spec.StaticAddresses) == 0 {
		return v1alpha1.ISOContents{Recipe: world.ISO().Recipe(nil)}, nil
	}
	own, _, err := slots.Own(ctx, p.env.Hub.Live, world)
	hosts := p.world.network.hosts()
	var keys []string
	for _, slot := range own {
		if slots.IsAmong(slot, hosts) {
			keys = append(keys, slot.Key())
		}
	}
	return v1alpha1.ISOContents{Recipe: world.ISO().Recipe(nil), Slots: strings.Join(keys, " ")}, err
}
