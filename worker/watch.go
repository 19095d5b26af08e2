package worker

import (
	"context"
	"os"
	"time"

	"github.com/google/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/lease"
)

// watcherLeaseDuration is how soon another worker takes over from a watcher that has died.
const watcherLeaseDuration = 15 * time.Second

// watch runs the watcher whenever it is this worker's turn, until ctx ends.
func (w *Worker) watch(ctx context.Context, steps *activities.Activities) {
	watch := func(ctx context.Context) {
		log.FromContext(ctx).Info("Watching the platforms")
		activities.Watch(ctx, steps)
	}
	if w.WatchesAlone {
		watch(ctx)
		return
	}
	// The host's name only tells people which pod watches, so it may be missing.
	host, _ := os.Hostname()
	lock := &lease.Lock{
		Client:   w.Hub.Live,
		Key:      client.ObjectKey{Namespace: w.Namespace, Name: "poolforge-watcher-" + digest.Short(w.TaskQueue)},
		Holder:   host + "_" + uuid.NewString(),
		Duration: watcherLeaseDuration,
	}
	lock.Lead(ctx, watch)
}
