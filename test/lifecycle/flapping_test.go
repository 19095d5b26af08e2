package lifecycle

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

const rivalPool = "rivals"

// flap scales either NodePool at random, and gives the pools too little time to follow. Now and then the template
// changes, the cache lags, the hub moves on between calls to the platform, or the product crashes after a write.
func (w *world) flap(dice *rand.Rand) {
	w.cloud.Before = func(fake.Call) error {
		if dice.IntN(4) == 0 {
			w.hub.reconcile()
		}
		return nil
	}
	w.api.After = func(memory.Request) error {
		if dice.IntN(30) > 0 {
			return nil
		}
		w.product.crash()
		return context.Canceled
	}
	nodePools := []string{poolName, rivalPool}
	for range 40 {
		w.scaleNodePool(nodePools[dice.IntN(len(nodePools))], dice.Int32N(5))
		if dice.IntN(10) == 0 {
			w.edit(moreCPUs)
		}
		if dice.IntN(3) == 0 {
			w.api.HoldCache()
		}
		for range dice.IntN(4) {
			w.round()
		}
		w.api.ReleaseCache()
	}
	w.cloud.Before = nil
	w.api.After = nil
}

// deleteMachinesThatLostTheirBinding is the documented remedy for a Machine that took a host from a dying one before
// the pool could withdraw its approval.
func (w *world) deleteMachinesThatLostTheirBinding() {
	for _, member := range w.members() {
		ready := meta.FindStatusCondition(member.Status.Conditions, v1alpha1.ConditionReady)
		if ready.Reason != "BindingLost" {
			continue
		}
		for _, machine := range w.machines() {
			if slices.Contains(strings.Fields(ready.Message), machine.Name) {
				w.api.Delete(machine)
			}
		}
	}
}

func TestOverlappingPoolsThatFlapStopNoNodeAndComeToRest(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, func(w *world) {
				w.cloud.CreateTakes = 3 * time.Second
				w.addNodePool(rivalPool)
				w.selectAgents(poolName, &metav1.LabelSelector{})
				w.selectAgents(rivalPool, &metav1.LabelSelector{})
				rivals := newPool(rivalPool)
				w.create(rivals)
				w.apply(inTwoDomains, rollingUpdate, spares(1), holdOnFailure("10s"))
				w.poolSays(v1alpha1.ConditionSelectorOverlap, "SelectorsOverlap")

				w.flap(rand.New(rand.NewPCG(seed, 0)))
				w.scale(2)
				w.scaleNodePool(rivalPool, 2)
				w.pass(5 * time.Minute)
				w.deleteMachinesThatLostTheirBinding()
				w.settle()
				w.requireAtRest(4, 1)

				w.scale(0)
				w.scaleNodePool(rivalPool, 0)
				w.api.Delete(w.pool())
				w.api.Delete(rivals)
				w.settle()
				assert.Nil(t, find[*poolResource](w, rivalPool))
				w.requireNothingLeft()
			})
		})
	}
}
