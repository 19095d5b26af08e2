package starter

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/change"
)

func TestProgressGivesWayToBusyPoolsAndGoesWithTheNextDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c changes
		add := func(pool, kind string, urgency change.Urgency) time.Duration {
			return c.add(poolKey(types.NamespacedName{Name: pool}), 0, &activities.Changes{Latest: []activities.Change{{Kind: kind}}}, urgency)
		}
		assert.Less(t, add("alone", "Agent", change.Progress), time.Second)
		for i := range 100 {
			add(fmt.Sprint(i), "Agent", change.Progress)
		}
		ours := poolKey(types.NamespacedName{Name: "ours"})

		add("ours", "Agent", change.Progress)
		for range 59 {
			time.Sleep(time.Second)
			add("busy", "Agent", change.Progress)
			due, _ := c.of(ours)
			assert.Nil(t, due)
		}
		time.Sleep(2 * time.Second)
		sent, _ := c.of(ours)
		assert.NotNil(t, sent)
		c.signalled(ours, sent)

		add("ours", "Agent", change.Progress)
		wait := add("ours", "AgentMachine", change.Demand)
		assert.Less(t, wait, 4*time.Second)
		assert.Equal(t, wait, add("ours", "Machine", change.Progress))
		due, left := c.of(ours)
		assert.Nil(t, due)
		assert.Equal(t, wait, left)

		time.Sleep(wait)
		due, _ = c.of(ours)
		assert.Len(t, due.Latest, 3)
	})
}

func TestAChangeThatOvertakesASignalGathersLikeAnyOther(t *testing.T) {
	for urgency, wantedWait := range map[change.Urgency]time.Duration{change.Demand: signalGap, change.Progress: 700 * ms} {
		synctest.Test(t, func(t *testing.T) {
			var c changes
			pool := poolKey(types.NamespacedName{Name: "ours"})
			time.Sleep(c.add(pool, 0, &activities.Changes{Latest: []activities.Change{{Kind: "AgentMachine"}}}, change.Demand))
			sent, _ := c.of(pool)

			c.add(pool, 0, &activities.Changes{Latest: []activities.Change{{Kind: "Agent"}}}, urgency)
			c.signalled(pool, sent)

			due, wait := c.of(pool)
			assert.Nil(t, due)
			assert.Equal(t, wantedWait, wait)
			time.Sleep(wait)
			due, _ = c.of(pool)
			assert.Len(t, due.Latest, 2)
		})
	}
}

func TestNothingGathersOnceTheHubIsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c changes
		var wait time.Duration
		for i := range 100 {
			pool := poolKey(types.NamespacedName{Name: fmt.Sprint(i)})
			wait = c.add(pool, 0, &activities.Changes{Latest: []activities.Change{{Kind: "Agent"}}}, change.Progress)
		}
		assert.Equal(t, burstGap, wait)

		time.Sleep(wait)

		due, _ := c.of(poolKey(types.NamespacedName{Name: "99"}))
		assert.NotNil(t, due)
	})
}
