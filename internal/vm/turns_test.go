package vm

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/hub"
)

func TestFreeSlotGoesToThePoolThatHoldsFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := &Turns{PerServer: 3}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		type grant struct {
			pool  string
			leave func()
		}
		granted := make(chan grant, 10)
		ask := func(pool string, limit int) {
			go func() {
				key := hub.PoolKey{}
				key.Name = pool
				leave, err := turns.Take(ctx, Queue{Server: "server"}, key, limit)
				if err == nil {
					granted <- grant{pool, leave}
				}
			}()
			synctest.Wait()
		}
		ask("capped", 1)
		ask("capped", 1)
		assert.Len(t, granted, 1, "a pool's own limit holds while slots are free")
		<-granted
		for range 5 {
			ask("large", 50)
		}
		ask("small", 50)
		assert.Len(t, granted, 2)
		first := <-granted
		<-granted
		first.leave()
		first.leave()
		synctest.Wait()
		assert.Len(t, granted, 1, "leaving twice frees one slot")
		assert.Equal(t, "small", (<-granted).pool)
	})
}
