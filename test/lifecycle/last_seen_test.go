package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// standaloneHost returns a VM that somebody has put into a cluster with no Machine.
func (w *world) standaloneHost() *fake.VM {
	vm := w.spare()
	memory.Edit(w.api, w.agentOf(vm), func(agent *hub.Agent) { agent.Spec.ClusterDeploymentName = &hub.Ref{Name: "standalone"} })
	w.edit(spares(0))
	w.settle()
	return vm
}

func TestAHostLastSeenInAClusterOutlivesItsAgent(t *testing.T) {
	run(t, func(w *world) {
		vm := w.standaloneHost()
		w.deleteInfraEnv()
		w.api.Delete(w.pool())
		w.pass(time.Hour)
		assert.Same(t, vm, w.onlyVM())
		assert.Contains(t, w.memberSays(vm, v1alpha1.ConditionReady, "LastSeenInCluster"), "InfraEnv")

		memory.Edit(w.api, w.memberOf(vm), func(member *v1alpha1.VsphereAgent) { member.Annotations[v1alpha1.AnnotationNotInUse] = " True" })
		w.settle()
		w.requireAtRest(0, 0)
	})
}

func TestAHostLastSeenInAClusterIsRememberedWhileItIsUnregistered(t *testing.T) {
	run(t, func(w *world) {
		vm := w.standaloneHost()
		w.deleteInfraEnv()
		w.settle()
		w.cloud.Remove(vm)
		w.until("the VM is missed", func() bool { return w.memberOf(vm).Status.Progress.Trouble.Reason == "VMMissing" })
		vm = w.cloud.Add(*vm)
		w.pass(time.Hour)
		w.requireRunning(vm)
		w.memberSays(vm, v1alpha1.ConditionReady, "LastSeenInCluster")
	})
}

func TestAHostThatTheFirstReleaseLastSawInAClusterIsKept(t *testing.T) {
	run(t, func(w *world) {
		vm := w.standaloneHost()
		w.asFirstRelease()
		w.deleteInfraEnv()
		w.pass(time.Hour)
		w.requireRunning(vm)
	})
}

func TestOnlyTheAgentThatWasBoundShowsThatAHostHasLeft(t *testing.T) {
	for name, vanishes := range map[string]bool{"it is deleted": true, "it is unbound": false} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				vm := w.spare()
				elsewhere := &hub.Agent{ObjectMeta: metav1.ObjectMeta{Namespace: "elsewhere", Name: agentName(vm)}}
				elsewhere.Spec.ClusterDeploymentName = &hub.Ref{Name: "standalone"}
				w.create(elsewhere)
				w.edit(spares(0))
				w.settle()
				w.memberSays(vm, v1alpha1.ConditionReady, "MachineNotFound")

				if vanishes {
					w.api.Delete(elsewhere)
				} else {
					memory.Edit(w.api, elsewhere, func(agent *hub.Agent) { agent.Spec.ClusterDeploymentName = nil })
				}
				w.pass(time.Hour)
				assert.Equal(t, vanishes, w.exists(vm))
			})
		})
	}
}
