package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/poolforge/poolforge/internal/hub"
)

// kindWatchInterval is how soon CRDs that are installed later are noticed.
const kindWatchInterval = time.Minute

// kindWatch ends the process when the hub gains a kind of pool, because caches and task queues are set up only at the
// start. Otherwise pools of that kind would wait in silence.
type kindWatch struct {
	api   discovery.ServerResourcesInterface
	known []*hub.Kind
}

func newKindWatch(config *rest.Config, scheme *runtime.Scheme) kindWatch {
	api := discovery.NewDiscoveryClientForConfigOrDie(config)
	return kindWatch{api: api, known: hub.KindsIn(scheme)}
}

func (kindWatch) NeedLeaderElection() bool { return false }

func (w kindWatch) Start(ctx context.Context) error {
	if len(w.known) == len(hub.Kinds) {
		return nil
	}
	err := wait.PollUntilContextCancel(ctx, kindWatchInterval, false, func(context.Context) (bool, error) { return false, w.check() })
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// check takes a failed read for no news. The caches report an API server that is away.
func (w kindWatch) check() error {
	served, _ := hub.ServedKinds(w.api)
	for _, kind := range served {
		if !slices.Contains(w.known, kind) {
			return fmt.Errorf("the hub has gained the CRDs for %ss; start this process again to serve them", kind.Pool)
		}
	}
	return nil
}
