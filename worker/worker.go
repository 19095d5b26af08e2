// Package worker runs Poolforge's workflows and activities.
package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/change"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/vm"
)

// Options are a worker's settings.
type Options struct {
	// DisableDeletions stops all destruction.
	DisableDeletions bool
	// AllowCrossNamespaceSecrets lets any pool use any Secret.
	AllowCrossNamespaceSecrets bool
	// HubID names this hub in markers and anti-affinity rules. If it is empty, each pool keeps the name that it has,
	// or gets a generated one.
	HubID string
	// ISOCAFile holds CAs for the image service, beside the system's.
	ISOCAFile string
	// ImageHosts are the only hosts that downloads may come from. Nil allows all.
	ImageHosts *allow.List
	// ScratchDir holds ISOs between download and upload.
	ScratchDir string
	// VSphereConcurrency bounds this worker's VM operations on each vCenter.
	VSphereConcurrency int
	// OpenStackConcurrency is the same for each OpenStack project. Zero means VSphereConcurrency.
	OpenStackConcurrency int
	// VSphereCheckInterval is how often all of a healthy pool's VMs are read again, on any platform.
	VSphereCheckInterval time.Duration
}

// Worker polls the task queues. Add it to a controller-runtime manager.
type Worker struct {
	Options
	Temporal  client.Client
	TaskQueue string
	Hub       *hub.Clients
	Events    record.EventRecorder
	// Drivers is a pointer because a map would make Worker incomparable, which the first release's was not.
	Drivers *platform.Drivers
	// Informers are those behind the Hub's cache.
	Informers cache.Informers
	// Namespace holds the Leases of the watcher and of ISO transfers.
	Namespace string
	// WatchesAlone says that the worker watches the platforms without waiting for the watcher's Lease.
	WatchesAlone bool
}

// NeedLeaderElection is false: any number of workers share the work.
func (*Worker) NeedLeaderElection() bool { return false }

const (
	startRetry   = 2 * time.Second
	reachTimeout = 10 * time.Second
)

// Start works until ctx ends, and waits for Temporal whenever that is not there.
func (w *Worker) Start(ctx context.Context) error {
	router := &change.Router{Cache: w.Hub.Cache}
	if err := router.Follow(ctx, w.Informers, hub.KindsIn(w.Hub.Live.Scheme())); err != nil {
		return err
	}
	steps := &activities.Activities{
		Directory:      &router.Directory,
		Hub:            w.Hub,
		Status:         status.Writer{Client: w.Hub.Live, Events: w.Events},
		Drivers:        *w.Drivers,
		Turns:          &vm.Turns{PerServer: w.VSphereConcurrency, ByKind: map[*hub.Kind]int{hub.OpenStack: w.OpenStackConcurrency}},
		Images:         &iso.Cache{Client: iso.Client{CAFile: w.ISOCAFile, Allowed: w.ImageHosts, ScratchDir: w.ScratchDir}},
		LeaseNamespace: w.Namespace,
		NoDeletions:    w.DisableDeletions,
		AnySecret:      w.AllowCrossNamespaceSecrets,
		HubID:          w.HubID,
		SurveyInterval: w.VSphereCheckInterval,
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { w.watch(ctx, steps) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := w.poll(ctx, steps); err != nil {
			log.Log.Info("Waiting for Temporal", "error", err.Error())
		}
	}, startRetry)
	return nil
}

// reachTemporal asks whether Temporal is there, with a call that any credential may make. Temporal Cloud refuses
// the health check to the API key of a namespace.
func (w *Worker) reachTemporal(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	_, err := w.Temporal.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	return err
}

// poll serves every task queue until ctx ends or one of them fails, and then stops them all.
func (w *Worker) poll(ctx context.Context, steps *activities.Activities) error {
	if err := w.reachTemporal(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var stopping sync.WaitGroup
	defer stopping.Wait()
	for _, queue := range w.queues() {
		poller := w.newPoller(queue, steps, stop)
		if err := poller.Start(); err != nil {
			stop(err)
			return fmt.Errorf("starting to poll: %w", err)
		}
		stopping.Go(func() {
			<-ctx.Done()
			poller.Stop()
		})
	}
	log.Log.Info("Polling Temporal", "taskQueue", w.TaskQueue)
	<-ctx.Done()
	cause := context.Cause(ctx)
	if cause == ctx.Err() { //nolint:errorlint // They are equal only when no cause was given.
		return nil
	}
	return cause
}
