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
	"github.com/poolforge/poolforge/internal/problem"
)

func TestAStoppedVMThatCannotBeDestroyedDoesNotHoldItsMachine(t *testing.T) {
	run(t, func(w *world) {
		vm := w.node()
		w.cloud.Before = func(call fake.Call) error {
			if call.Method == "Destroy" {
				return problem.Config("NoPermission", "the account may not destroy")
			}
			return nil
		}
		w.scale(0)
		w.settle()
		assert.Empty(t, w.machines())
		w.memberSays(vm, v1alpha1.ConditionReleasing, "NoPermission")

		w.cloud.Before = nil
		w.settle()
		w.requireAtRest(0, 0)
	})
}

func TestABoundHostThatStaysUnfitIsReported(t *testing.T) {
	run(t, func(w *world) {
		vm := w.spare()
		w.scale(1)
		w.until("the Agent is bound", func() bool { return w.agentOf(vm).Bound() })
		memory.Edit(w.api, w.agentOf(vm), func(agent *hub.Agent) {
			agent.Status.Conditions = []hub.Condition{{Type: "Validated", Status: metav1.ConditionFalse, Message: "the hostname is not unique"}}
		})
		w.product.work()
		w.memberSays(vm, v1alpha1.ConditionAgentUsable, "AgentBound")

		time.Sleep(10 * time.Minute)
		w.product.work()
		assert.Contains(t, w.memberSays(vm, v1alpha1.ConditionReady, "InstallationBlocked"), "the hostname is not unique")
	})
}

func TestAProviderThatIgnoresAnotherOwnersFreeAgentIsNamed(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.scale(1)
		w.hub.reconcile()
		w.hub.providerDown = true
		metal := &hub.Agent{ObjectMeta: named("metal"), Spec: hub.AgentSpec{Approved: true}}
		metal.Labels = map[string]string{poolLabel: poolName}
		w.create(metal)
		w.hub.reconcile()

		w.pass(2 * time.Minute)
		w.poolSays(v1alpha1.ConditionReady, "AgentsNotTaken")
		assert.Empty(t, w.cloud.VMs())
	})
}
