package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

const secondMachineNamespace = "demo-second"

// partialCache is a cache that holds nothing of one namespace.
type partialCache struct {
	client.Reader
	unwatched string
}

func (c partialCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if key.Namespace == c.unwatched {
		return fmt.Errorf("the namespace %s is not in the cache", key.Namespace)
	}
	return c.Reader.Get(ctx, key, into, options...)
}

func (c partialCache) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	err := c.Reader.List(ctx, into, options...)
	if err != nil {
		return err
	}
	items, err := meta.ExtractList(into)
	if err != nil {
		return err
	}
	isUnwatched := func(item runtime.Object) bool { return item.(client.Object).GetNamespace() == c.unwatched }
	return meta.SetList(into, slices.DeleteFunc(items, isUnwatched))
}

func (w *world) watchOnlyTheFirstCluster() {
	clients := w.product.env.Hub
	clients.Namespaces = []string{namespace, machineNamespace}
	clients.Cache = partialCache{Reader: clients.Cache, unwatched: secondMachineNamespace}
}

// takeForSecondCluster has a Machine of another hosted cluster, which has no pool, bind the only free VM.
func (w *world) takeForSecondCluster(vm *fake.VM) *hub.Machine {
	w.t.Helper()
	theirs := metav1.ObjectMeta{Namespace: secondMachineNamespace, Name: "theirs"}
	w.create(&hub.AgentMachine{ObjectMeta: theirs})
	machine := &hub.Machine{ObjectMeta: theirs}
	machine.Finalizers = []string{machineFinalizer}
	machine.Annotations = map[string]string{providerHook: ""}
	w.create(machine)
	w.hub.reconcile()
	require.Equal(w.t, machine.Name, w.agentOf(vm).Labels[hub.LabelMachineRef])
	// The real provider writes this with the label.
	w.annotate(w.agentOf(vm), "agentMachineRefNamespace", secondMachineNamespace)
	return machine
}

func TestASpareThatASecondClusterTookStaysUntilItsMachineGoes(t *testing.T) {
	for name, watch := range map[string]func(*world){
		"watched":   func(*world) {},
		"unwatched": (*world).watchOnlyTheFirstCluster,
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				watch(w)
				taken := w.spare()
				machine := w.takeForSecondCluster(taken)
				w.settle()
				w.requireAtRest(1, 1)
				assert.Contains(t, w.memberSays(taken, v1alpha1.ConditionAgentUsable, "AgentBound"), machine.Name)

				w.deleteInfraEnv()
				w.api.Delete(w.pool())
				w.pass(time.Hour)
				w.memberSays(taken, v1alpha1.ConditionAgentUsable, "AgentMissing")
				w.poolSays(v1alpha1.ConditionDeleting, "WaitingForMachines")
				w.requireRunning(taken)

				w.api.Delete(machine)
				w.settle()
				w.requireNothingLeft()
			})
		})
	}
}
