package vsphere

import (
	"sync"
	"time"
)

// memo remembers look-ups, so that a burst of VMs costs each of them once.
type memo[K comparable, V any] struct{ entries sync.Map }

type memoEntry[V any] struct {
	mu    sync.Mutex
	value V
	// asked is when the look-up began: the value is at least that new.
	asked time.Time
}

// get returns a value no older than maxAge. Callers that ask meanwhile wait and share it. Errors are not kept.
func (m *memo[K, V]) get(key K, maxAge time.Duration, lookUp func() (V, error)) (V, error) {
	oldest := time.Now().Add(-maxAge)
	stored, _ := m.entries.LoadOrStore(key, &memoEntry[V]{})
	entry := stored.(*memoEntry[V])
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if entry.asked.After(oldest) {
		return entry.value, nil
	}
	asked := time.Now()
	value, err := lookUp()
	if err == nil {
		entry.value, entry.asked = value, asked
	}
	return value, err
}

func (m *memo[K, V]) forget() { m.entries.Clear() }

func (m *memo[K, V]) drop(key K) { m.entries.Delete(key) }
