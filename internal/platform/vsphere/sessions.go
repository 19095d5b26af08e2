// Package vsphere is Poolforge's access to vCenter: sessions, inventory, VMs and datastore files.
package vsphere

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

// LoginGate decides whether a login may be tried, and learns how it went.
type LoginGate interface {
	Try(ctx context.Context, creds Credentials, login func() error) error
}

// Sessions hands out one Session for each set of credentials.
type Sessions struct {
	// Allowed has the hosts that may be called. It must be set before the first session is made.
	Allowed *allow.List

	gate        LoginGate
	concurrency int

	mu   sync.Mutex
	open map[Credentials]*Session
	// sources has the credentials that each Secret held when it was last read.
	sources map[string]Credentials
}

// NewSessions keeps enough connections to each vCenter for concurrency VM operations at once.
func NewSessions(gate LoginGate, concurrency int) *Sessions {
	return &Sessions{
		gate:        gate,
		concurrency: concurrency,
		open:        map[Credentials]*Session{},
		sources:     map[string]Credentials{},
	}
}

// ForSecret returns the session for the credentials that a Secret holds now.
func (m *Sessions) ForSecret(secret *corev1.Secret) (*Session, error) {
	source := secret.Namespace + "/" + secret.Name
	creds, err := ParseCredentials(secret.Data)
	if err != nil {
		return nil, problem.Config("InvalidSecret", "%s: in the Secret %s, %w", hub.VSphere.SecretField, source, err)
	}
	return m.Get(source, creds), nil
}

// Get returns the session for the credentials that source, a Secret, holds now. It logs in on first use.
// A session that no Secret describes any longer is logged out.
func (m *Sessions) Get(source string, creds Credentials) *Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous, known := m.sources[source]
	m.sources[source] = creds
	if known && previous != creds && !m.anySecretHolds(previous) {
		go m.open[previous].close()
		delete(m.open, previous)
	}
	if m.open[creds] == nil {
		m.open[creds] = newSession(creds, m.gate, m.concurrency, m.Allowed)
	}
	return m.open[creds]
}

// held returns the session for the credentials that source held when it was last read, or nil if it never was.
func (m *Sessions) held(source string) *Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open[m.sources[source]]
}

func (m *Sessions) anySecretHolds(creds Credentials) bool {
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
