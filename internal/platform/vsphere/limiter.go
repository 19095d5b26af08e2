package vsphere

import (
	"context"
	"slices"
	"sync"
)

// limiter bounds the VM operations on one vCenter. A free slot goes to the waiting pool that holds
// the fewest, so a small pool does not queue behind a large one's burst.
type limiter struct {
	size int

	mu      sync.Mutex
	total   int
	held    map[string]int
	waiting []*waiter
}

type waiter struct {
	pool    string
	limit   int
	granted chan struct{}
}

func newLimiter(size int) *limiter { return &limiter{size: size, held: map[string]int{}} }

// Acquire waits for a slot for one of pool's VM operations, of which it may have limit at once.
func (s *Session) Acquire(ctx context.Context, pool string, limit int) (release func(), err error) {
	return s.limiter.acquire(ctx, pool, limit)
}

func (l *limiter) acquire(ctx context.Context, pool string, limit int) (func(), error) {
	w := &waiter{pool: pool, limit: limit, granted: make(chan struct{})}
	l.mu.Lock()
	l.waiting = append(l.waiting, w)
	l.grant()
	l.mu.Unlock()
	leave := sync.OnceFunc(func() { l.leave(w) })
	select {
	case <-w.granted:
		return leave, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}

func (l *limiter) leave(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.waiting, w); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
		return
	}
	l.total--
	if l.held[w.pool]--; l.held[w.pool] == 0 {
		delete(l.held, w.pool)
	}
	l.grant()
}

func (l *limiter) grant() {
	for l.total < l.size {
		best := -1
		for i, w := range l.waiting {
			if l.held[w.pool] < w.limit && (best < 0 || l.held[w.pool] < l.held[l.waiting[best].pool]) {
				best = i
			}
		}
		if best < 0 {
			return
		}
		w := l.waiting[best]
		l.waiting = slices.Delete(l.waiting, best, best+1)
		l.total++
		l.held[w.pool]++
		close(w.granted)
	}
}
