package lifecycle

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// withoutRole is an API server that forbids reading objects of one namespace.
type withoutRole struct {
	client.Client
	namespace string
}

func (c withoutRole) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if key.Namespace == c.namespace {
		return apierrors.NewForbidden(schema.GroupResource{}, key.Name, errors.New("no Role"))
	}
	return c.Client.Get(ctx, key, object, options...)
}

func TestAPoolWaitsForANamespaceThatIsNotWatched(t *testing.T) {
	for holds, watched := range map[string]string{"InfraEnv and Agents": machineNamespace, "Machines": namespace} {
		t.Run(holds, func(t *testing.T) {
			run(t, func(w *world) {
				clients := w.product.env.Hub
				clients.Namespaces = []string{watched}
				w.apply(spares(1))
				w.pass(time.Minute)
				assert.Regexp(t, holds+".*watchNamespaces", w.poolSays(v1alpha1.ConditionReady, hub.ReasonNamespaceNotGranted))
				w.requireNoVMMade()

				clients.Namespaces = []string{namespace, machineNamespace}
				w.pass(10 * time.Minute)
				w.requireAtRest(0, 1)
			})
		})
	}
}

func TestAVMStaysWhileItsMachineIsInANamespaceThatIsNotGranted(t *testing.T) {
	run(t, func(w *world) {
		w.watchOnlyTheFirstCluster()
		clients := w.product.env.Hub
		granted := clients.Live
		taken := w.spare()
		clients.Live = hub.Confined{Client: withoutRole{granted, secondMachineNamespace}, Namespaces: clients.Namespaces}
		machine := w.takeForSecondCluster(taken)
		w.api.Delete(w.pool())
		w.pass(time.Hour)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionReady, hub.ReasonNamespaceNotGranted), secondMachineNamespace)
		w.requireRunning(taken)

		clients.Live = granted
		w.api.Delete(machine)
		w.pass(10 * time.Minute)
		w.requireNothingLeft()
	})
}
