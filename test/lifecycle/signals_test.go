package lifecycle

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/change"
	"github.com/poolforge/poolforge/internal/hub"
)

// signals plays the starter and the pool's timer. A pool is planned only when they say so, so every test also shows
// that no change and no deadline goes unnoticed.
type signals struct {
	world  *world
	router *change.Router
	seen   map[types.UID]client.Object
	// dueAt is when each pool's next pass is due. A pool that is missing waits for a change.
	dueAt map[hub.PoolKey]time.Time
}

func newSignals(w *world) *signals {
	return &signals{
		world:  w,
		router: &change.Router{Cache: w.api.Clients().Cache},
		seen:   map[types.UID]client.Object{},
		dueAt:  map[hub.PoolKey]time.Time{},
	}
}

// notice signals the pools that are concerned by what the cache shows to have changed.
func (s *signals) notice() {
	current := make(map[types.UID]client.Object, len(s.seen))
	for _, object := range s.world.api.Cached() {
		current[object.GetUID()] = object
		before := s.seen[object.GetUID()]
		switch {
		case before == nil && change.CreationMatters(object):
			s.route(object)
		case before != nil && before != object && change.Matters(before, object):
			s.route(object)
			s.route(before)
		}
	}
	for uid, before := range s.seen {
		if current[uid] == nil {
			s.route(before)
		}
	}
	s.seen = current
}

func (s *signals) route(object client.Object) {
	keys, err := s.router.Route(context.Background(), object)
	require.NoError(s.world.t, err)
	for _, key := range keys {
		s.wakeAfter(key, 0)
	}
}

func (s *signals) wakeAfter(key hub.PoolKey, delay time.Duration) {
	at := time.Now().Add(delay)
	earlier, isSet := s.dueAt[key]
	if !isSet || at.Before(earlier) {
		s.dueAt[key] = at
	}
}

// take reports whether a pass is due, and forgets that.
func (s *signals) take(key hub.PoolKey) bool {
	s.notice()
	at, isSet := s.dueAt[key]
	if !isSet || time.Now().Before(at) {
		return false
	}
	delete(s.dueAt, key)
	return true
}
