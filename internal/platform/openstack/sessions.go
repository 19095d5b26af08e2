// Package openstack is Poolforge's access to an OpenStack cloud: Keystone, Nova, Cinder, Neutron and Glance.
package openstack

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// LoginGate decides whether a login may be tried, and learns how it went.
type LoginGate interface {
	Try(ctx context.Context, creds Credentials, login func() error) error
}

// Sessions is the platform.Driver for OpenStack. It keeps one session for each set of credentials.
type Sessions struct {
	Gate LoginGate
	// Allowed has the hosts that may be called: Keystone's, and those of its catalog.
	Allowed *allow.List
	// Pace is the pause between two looks at something that the cloud is working on, and the unit of every wait.
	// Zero means a second.
	Pace time.Duration

	mu   sync.Mutex
	open map[access]*session
	// sources has what each Secret gave when it was last read.
	sources map[source]access
}

// access is all that two pools must agree on to share a session.
type access struct {
	Credentials
	timeout time.Duration
}

// source is a Secret, with the fields of a pool's spec that say how to use it.
type source struct {
	secret            types.NamespacedName
	cloudName, region string
	timeout           time.Duration
}

func specOf(pool *hub.Pool) *v1alpha1.OpenStackAgentPoolSpec {
	return &pool.Object.(*v1alpha1.OpenStackAgentPool).Spec
}

func sourceOf(pool *hub.Pool) source {
	place := &specOf(pool).OpenStack
	return source{
		secret:    pool.Spec.Secret,
		cloudName: place.CloudName,
		region:    strings.TrimSpace(place.Region),
		timeout:   cmp.Or(time.Duration(place.APITimeoutSeconds)*time.Second, time.Minute),
	}
}

// Open implements platform.Driver.
func (m *Sessions) Open(pool *hub.Pool, secret *corev1.Secret) (platform.Platform, error) {
	from := sourceOf(pool)
	creds, err := ParseCredentials(secret.Data, from.cloudName)
	if err != nil {
		return nil, problem.Config("InvalidSecret", "%s: in the Secret %s, %w", hub.OpenStack.SecretField, from.secret, err)
	}
	creds.region = cmp.Or(from.region, creds.region)
	return newDriver(m.sessionFor(from, access{Credentials: creds, timeout: from.timeout}), pool), nil
}

// Reopen implements platform.Driver.
func (m *Sessions) Reopen(pool *hub.Pool) platform.Platform {
	m.mu.Lock()
	defer m.mu.Unlock()
	held := m.open[m.sources[sourceOf(pool)]]
	if held == nil {
		return nil
	}
	return newDriver(held, pool)
}

// sessionFor returns the session for what a Secret gives now, and forgets one that no Secret gives any longer.
func (m *Sessions) sessionFor(from source, current access) *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == nil {
		m.open = map[access]*session{}
		m.sources = map[source]access{}
	}

	previous, known := m.sources[from]
	m.sources[from] = current
	if known && previous != current && !slices.Contains(slices.Collect(maps.Values(m.sources)), previous) {
		delete(m.open, previous)
	}
	if m.open[current] == nil {
		m.open[current] = newSession(current, m.Gate, cmp.Or(m.Pace, time.Second), m.Allowed)
	}
	return m.open[current]
}
