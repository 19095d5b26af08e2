// Package activities makes the steps of the packages pool, vm and images into Temporal activities. Each can be
// repeated, reads what it needs by reference, and shows its progress and its failures on the resources.
package activities

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/pool"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
	"github.com/poolforge/poolforge/internal/vm"
	"github.com/poolforge/poolforge/internal/watch"
)

// Activities holds what the steps depend on. The worker package builds it.
type Activities struct {
	Hub       *hub.Clients
	Status    status.Writer
	Drivers   platform.Drivers
	Turns     *vm.Turns
	Images    *iso.Cache
	Directory *observe.Directory
	// LeaseNamespace holds a Lease for each ISO transfer that is under way.
	LeaseNamespace string

	// NoDeletions stops all destruction. AnySecret waives the consent of Secrets in other namespaces.
	NoDeletions, AnySecret bool
	// HubID names this hub in markers and anti-affinity rules. It may be empty.
	HubID string
	// SurveyInterval is how often all of a healthy pool's VMs are read again.
	SurveyInterval time.Duration
}

// memberParallelism is how many of a pool's members one step works on at once.
const memberParallelism = 8

func (a *Activities) env() step.Env {
	return step.Env{Hub: a.Hub, Status: a.Status, Drivers: a.Drivers, NoDeletions: a.NoDeletions, AnySecret: a.AnySecret}
}

func (a *Activities) vms() vm.Lifecycle { return vm.Lifecycle{Env: a.env(), Turns: a.Turns} }

func (a *Activities) images() images.Cache { return images.Cache{Env: a.env(), Downloads: a.Images} }

func (a *Activities) pools() pool.Manager {
	return pool.Manager{
		Env:            a.env(),
		VMs:            a.vms(),
		Images:         a.images(),
		Directory:      a.Directory,
		HubID:          a.HubID,
		SurveyInterval: a.SurveyInterval,
		Parallelism:    memberParallelism,
	}
}

// Watch runs the watcher with all that the steps depend on, until ctx ends. It is no method, because the SDK takes
// each exported method for an activity.
func Watch(ctx context.Context, a *Activities) { watch.New(a.pools()).Run(ctx) }

func (r PoolRef) key() (hub.PoolKey, error) {
	kind, err := hub.KindNamed(r.Kind)
	return hub.PoolKey{Kind: kind, NamespacedName: types.NamespacedName{Namespace: r.Namespace, Name: r.Name}}, err
}

// onPool runs a step that takes only a pool.
func onPool(ctx context.Context, ref PoolRef, run func(context.Context, hub.PoolKey) (string, error)) (Outcome, error) {
	key, err := ref.key()
	if err != nil {
		return Outcome{}, err
	}
	return outcomeOf(run(ctx, key))
}

// outcomeOf turns the end of a step into the result of its activity. Only a failure stays an error.
func outcomeOf(note string, err error) (Outcome, error) {
	stopped, isStopped := errors.AsType[step.Stopped](err)
	waiting, isWaiting := errors.AsType[step.Waiting](err)
	switch {
	case isStopped:
		return Outcome{Result: Stopped, Note: string(stopped)}, nil
	case isWaiting:
		return Outcome{Result: Waiting, Note: string(waiting)}, nil
	case err != nil:
		return Outcome{}, err
	}
	return Outcome{Result: Done, Note: note}, nil
}
