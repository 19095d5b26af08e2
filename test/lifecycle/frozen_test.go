package lifecycle

import (
	"testing"
	"time"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub/memory"
)

func observeOnly(pool *poolResource) { pool.Spec.ManagementPolicy = v1alpha1.ObserveOnly }

func TestObserveOnlyPlansButMakesNothing(t *testing.T) {
	run(t, func(w *world) {
		w.scale(1)
		w.apply(observeOnly, spares(1))
		w.poolSays(v1alpha1.ConditionVsphereReady, "Ready")
		w.poolSays(v1alpha1.ConditionCapacitySatisfied, "ObserveOnly")
		assert.Equal(t, []v1alpha1.ActionType{v1alpha1.ActionCreateVM, v1alpha1.ActionCreateVM}, w.plannedActions())
		w.requireNoVMMade()
		assert.Empty(t, w.cloud.Images())

		w.edit(func(pool *poolResource) { pool.Spec.ManagementPolicy = v1alpha1.FullControl })
		w.settle()
		w.requireAtRest(1, 1)
		w.requireReady()
	})
}

func TestObserveOnlyChangesNothingThatExists(t *testing.T) {
	run(t, func(w *world) {
		_, spare := w.nodeAndSpare()
		w.edit(observeOnly)
		w.edit(spares(0))
		w.edit(func(pool *poolResource) { pool.Spec.Agent.Labels["extra"] = "yes" })
		w.settle()
		assert.Subset(t, w.plannedActions(), []v1alpha1.ActionType{v1alpha1.ActionDeleteVM, v1alpha1.ActionPatchAgent})

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		w.requireCensus(census{Machines: 1, Nodes: 1, VMs: 2, PoweredOn: 2, Agents: 2, FreeAgents: 1})
		assert.NotContains(t, w.agentOf(spare).Labels, "extra")
		assert.Len(t, w.cloud.Images(), 1)
	})
}

func TestEachKindOfPauseHoldsThePool(t *testing.T) {
	run(t, func(w *world) {
		nodePool := &hypershift.NodePool{ObjectMeta: named(poolName)}
		cluster := &hypershift.HostedCluster{ObjectMeta: named("demo")}
		w.apply(paused, spares(1))
		assert.Contains(t, w.poolSays(v1alpha1.ConditionPaused, "Paused"), "annotation")
		w.poolSays(v1alpha1.ConditionReady, "Paused")

		end := time.Now().Add(10 * time.Minute)
		memory.Edit(w.api, nodePool, func(nodePool *hypershift.NodePool) { nodePool.Spec.PausedUntil = new("true") })
		memory.Edit(w.api, cluster, func(cluster *hypershift.HostedCluster) { cluster.Spec.PausedUntil = new(end.Format(time.RFC3339)) })
		w.annotate(w.pool(), v1alpha1.AnnotationPaused, "false")
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionPaused, "Paused"), "NodePool")

		memory.Edit(w.api, nodePool, func(nodePool *hypershift.NodePool) { nodePool.Spec.PausedUntil = nil })
		w.pass(time.Until(end))
		assert.Contains(t, w.poolSays(v1alpha1.ConditionPaused, "Paused"), "HostedCluster")
		w.requireNoVMMade()

		w.settle()
		w.requireAtRest(0, 1)
		w.requirePoolLacks(v1alpha1.ConditionPaused)
	})
}

func TestAPauseHoldsTheDeletionOfAPool(t *testing.T) {
	run(t, func(w *world) {
		w.spare()
		w.edit(paused)
		w.api.Delete(w.pool())
		w.settle()
		w.poolSays(v1alpha1.ConditionDeleting, "Paused")
		w.requireAtRest(0, 1)

		w.annotate(w.pool(), v1alpha1.AnnotationPaused, "false")
		w.settle()
		w.requireNothingLeft()
	})
}
