package lifecycle

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/pool"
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
	memories map[hub.PoolKey]pool.Memory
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
		memories: map[hub.PoolKey]pool.Memory{},
	}
}

func (p *product) vms() vm.Lifecycle { return vm.Lifecycle{Env: p.env, Turns: p.turns} }

func (p *product) pools() pool.Manager {
	return pool.Manager{Env: p.env, VMs: p.vms(), Images: images.Cache{Env: p.env}, HubID: p.hubID, SurveyInterval: surveyInterval, Parallelism: 1}
}

// work gives each pool one pass, and runs what that asks for.
func (p *product) work() {
	if p.down {
		return
	}
	for _, key := range p.poolKeys() {
		p.workOn(key)
	}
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

func (p *product) workOn(key hub.PoolKey) {
	remembered := p.memories[key]
	var next pool.Next
	planned := p.attempt(func(ctx context.Context) (note string, err error) {
		next, err = p.pools().Pass(ctx, key, remembered)
		return "", err
	})
	if !planned || next.Pool == nil {
		return
	}
	if next.Finish {
		p.attempt(func(ctx context.Context) (string, error) { return p.pools().Finish(ctx, key) })
		return
	}
	for _, task := range next.Tasks {
		p.runChild(task)
	}
	if next.RefreshISO {
		p.attempt(func(ctx context.Context) (string, error) { return "", p.refreshISO(ctx, key) })
	}
	if next.Survey.Cause != "" {
		p.attempt(func(ctx context.Context) (string, error) { return p.pools().Survey(ctx, key) })
		remembered.Surveyed = next.Survey
	}
	remembered.Announced = next.Announced
	p.memories[key] = remembered
}

type vmStep func(context.Context, vm.Ref) (string, error)

func (p *product) runChild(task pool.Task) {
	vms := p.vms()
	var steps []vmStep
	switch {
	case task.Kind == plan.Provision:
		steps = []vmStep{vms.Create, vms.Start}
	case task.Kind == plan.Approve && task.Due:
		steps = []vmStep{vms.Approve}
	case task.Kind == plan.Release:
		steps = []vmStep{vms.Fence, vms.Destroy, vms.RemoveRecords}
	}
	for _, next := range steps {
		if !p.attempt(func(ctx context.Context) (string, error) { return next(ctx, task.VM) }) {
			return
		}
	}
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
	version := v1alpha1.ISOVersion{Datastore: fake.ImageStore, Path: key.Name + "/" + asked.URLHash + ".iso", SHA256: asked.URLHash, SizeBytes: 3}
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
		cache.SizeBytes = version.SizeBytes
		cache.URLHash = asked.URLHash
		cache.InfraEnvUID = asked.InfraEnvUID
		cache.CheckedAt = status.Now()
		cache.CheckedGeneration = asked.Generation
		status.OfPool(pool).True(v1alpha1.ConditionISOReady, "ISOReady", "the discovery ISO is on the platform")
		return nil
	})
	return err
}
