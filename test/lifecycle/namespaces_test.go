package lifecycle

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

// grantOnlyTheFirstCluster leaves the account without a Role in the second cluster's namespace, until grant is called.
func (w *world) grantOnlyTheFirstCluster() (grant func()) {
	w.watchOnlyTheFirstCluster()
	clients := w.product.env.Hub
	granted := clients.Live
	clients.NamespacedRoles = true
	clients.Live = hub.Confined{Client: withoutRole{granted, secondMachineNamespace}, Namespaces: clients.Namespaces}
	return func() { clients.Live = granted }
}

func TestAPoolWaitsForANamespaceThatIsNotWatched(t *testing.T) {
	for holds, watched := range map[string]string{"InfraEnv and Agents": machineNamespace, "Machines": namespace} {
		t.Run(holds, func(t *testing.T) {
			run(t, func(w *world) {
				clients := w.product.env.Hub
				clients.NamespacedRoles = true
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
		taken := w.spare()
		grant := w.grantOnlyTheFirstCluster()
		machine := w.takeForSecondCluster(taken)
		w.settle()
		// Without its Agent, only the record still names the Machine.
		w.deleteInfraEnv()
		w.api.Delete(w.pool())
		w.pass(time.Hour)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionReady, hub.ReasonNamespaceNotGranted), secondMachineNamespace)
		w.requireRunning(taken)

		grant()
		w.pass(10 * time.Minute)
		w.poolSays(v1alpha1.ConditionReady, "WaitingForMachines")
		w.requireRunning(taken)

		w.api.Delete(machine)
		w.pass(10 * time.Minute)
		w.requireNothingLeft()
	})
}

func TestAPoolScalesBesideAVMWhoseMachineCannotBeRead(t *testing.T) {
	run(t, func(w *world) {
		taken := w.spare(func(pool *poolResource) { pool.Spec.ISO.EjectAfterInstall = true })
		grant := w.grantOnlyTheFirstCluster()
		machine := w.takeForSecondCluster(taken)
		w.scale(2)
		w.settle()
		w.requireAtRest(3, 1)
		remedy := secondMachineNamespace + ".*watchNamespaces"
		assert.Regexp(t, remedy, w.memberSays(taken, v1alpha1.ConditionAgentUsable, hub.ReasonNamespaceNotGranted))
		assert.Regexp(t, w.memberOf(taken).Name+".*"+remedy, w.poolSays(v1alpha1.ConditionReady, hub.ReasonNamespaceNotGranted))

		w.scale(0)
		w.settle()
		w.requireAtRest(1, 1)
		assert.Empty(t, w.product.failures)

		// An Agent that is unbound again does not prove that its Machine is gone.
		w.api.Delete(machine)
		w.pass(time.Hour)
		w.requireRunning(taken)

		grant()
		w.pass(10 * time.Minute)
		assert.False(t, w.exists(taken))
		w.requireAtRest(0, 1)
		w.requireReady()
	})
}

func TestWithClusterRolesAPoolKeepsSparesAlthoughItsMachinesAreNotWatched(t *testing.T) {
	run(t, func(w *world) {
		clients := w.product.env.Hub
		clients.Namespaces = []string{namespace}
		clients.Cache = partialCache{Reader: clients.Cache, unwatched: machineNamespace}
		w.apply(spares(2))
		w.requireAtRest(0, 2)
		w.requireReady()
		assert.Regexp(t, machineNamespace+".*watchNamespaces", w.poolSays(v1alpha1.ConditionDemandFound, "MachinesNotWatched"))

		next, planned := w.product.plan(hub.VSphere.ViewPool(w.pool()).Key())
		assert.True(t, planned)
		assert.Empty(t, next.Retry)
	})
}

// loseAgentNamespace stops granting the namespace of the Agents. In this world the pool is there too, and stays in view.
func (w *world) loseAgentNamespace() {
	clients := w.product.env.Hub
	clients.NamespacedRoles = true
	clients.Namespaces = []string{machineNamespace}
}

func TestAPoolWithoutVMsIsDeletedAlthoughItsAgentsAreNotGranted(t *testing.T) {
	for name, before := range map[string]func(*world){
		"never granted": func(w *world) {
			w.loseAgentNamespace()
			w.apply(spares(1))
		},
		"with an ISO": func(w *world) {
			w.apply()
			assert.NotEmpty(w.t, w.cloud.Images())
			w.loseAgentNamespace()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				before(w)
				w.edit(paused)
				w.api.Delete(w.pool())
				w.pass(time.Minute)
				require.NotNil(t, w.pool(), "a paused pool stays")

				w.edit(func(pool *poolResource) { pool.Annotations[v1alpha1.AnnotationPaused] = "false" })
				w.pass(time.Minute)
				w.requireNothingLeft()
				assert.Regexp(t, namespace+".*is not granted", w.events.messages("CleanUpSkipped"))
			})
		})
	}
}

func TestAPoolWithAVMIsNotDeletedWhileItsAgentsAreNotGranted(t *testing.T) {
	run(t, func(w *world) {
		spare := w.spare()
		w.loseAgentNamespace()
		w.api.Delete(w.pool())
		w.pass(time.Hour)
		w.poolSays(v1alpha1.ConditionReady, hub.ReasonNamespaceNotGranted)
		w.requireRunning(spare)
	})
}
