// Package vsphere is Poolforge's access to vCenter: sessions, inventory, VMs and datastore files.
package vsphere

import (
	"context"
	"sync"
	"time"
)

// LoginGate decides whether a login may be tried, and learns how it went.
type LoginGate interface {
	Try(ctx context.Context, creds Credentials, login func() error) error
}

// Sessions hands out one Session for each set of credentials.
type Sessions struct {
	gate        LoginGate
	concurrency int

	mu       sync.Mutex
	open     map[Credentials]*Session
	sources  map[string]Credentials
	limiters map[string]*limiter
}

// NewSessions allows concurrency VM operations at once on each vCenter.
func NewSessions(gate LoginGate, concurrency int) *Sessions {
	return &Sessions{
		gate: gate, concurrency: concurrency,
		open: map[Credentials]*Session{}, sources: map[string]Credentials{}, limiters: map[string]*limiter{},
	}
}

// Get returns the session for the credentials that source, a Secret, holds now. It logs in on first use.
// A session that no Secret describes any longer is logged out.
func (m *Sessions) Get(source string, creds Credentials) *Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous, known := m.sources[source]
	m.sources[source] = creds
	if known && previous != creds && !m.described(previous) {
		go m.open[previous].close()
		delete(m.open, previous)
	}
	if m.limiters[creds.Server] == nil {
		m.limiters[creds.Server] = newLimiter(m.concurrency)
	}
	if m.open[creds] == nil {
		m.open[creds] = newSession(creds, m.gate, m.limiters[creds.Server])
	}
	return m.open[creds]
}

func (m *Sessions) described(creds Credentials) bool {
	for _, current := range m.sources {
		if current == creds {
			return true
		}
	}
	return false
}

// Close logs out of every session.
func (m *Sessions) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var wg sync.WaitGroup
	for _, s := range m.open {
		wg.Go(s.close)
	}
	wg.Wait()
}

const logoutTimeout = 5 * time.Second
