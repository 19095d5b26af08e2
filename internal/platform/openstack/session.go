package openstack

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/sync/semaphore"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/problem"
)

// mistakeAge is how long a login is not repeated that has worked, but has shown the wrong project or catalog.
// It is counted in paces.
const mistakeAge = 60

// session is one login, which is made at its first use and renewed when its token expires.
type session struct {
	access
	// name tells it from every other session of this process.
	name string
	gate LoginGate
	pace time.Duration
	// allowed has the hosts that the transport lets through.
	allowed *allow.List

	transport *transport
	provider  *gophercloud.ProviderClient

	// connecting guards mistake and mistakenAt, and lets one caller log in for all.
	connecting *semaphore.Weighted
	mistake    error
	mistakenAt time.Time
	cloud      atomic.Pointer[cloud]
}

func newSession(way access, gate LoginGate, pace time.Duration, allowed *allow.List) *session {
	s := &session{
		access:     way,
		name:       rand.Text(),
		gate:       gate,
		pace:       pace,
		allowed:    allowed,
		transport:  newTransport(way.Credentials),
		connecting: semaphore.NewWeighted(1),
	}
	allowed.Guard(s.transport.base)
	s.provider = s.newProvider()
	s.provider.UseTokenLock()
	s.provider.ReauthFunc = func(ctx context.Context) error {
		_, err := s.logIn(ctx)
		return err
	}
	return s
}

// newProvider returns a client that has no token, and does not log in by itself.
func (s *session) newProvider() *gophercloud.ProviderClient {
	provider := &gophercloud.ProviderClient{
		HTTPClient:        http.Client{Transport: s.transport, Timeout: s.timeout},
		RetryBackoffFunc:  s.waitOutRateLimit,
		MaxBackoffRetries: rateLimitRetries,
	}
	provider.UserAgent.Prepend("poolforge")
	return provider
}

// connect returns the services of the login's project.
func (s *session) connect(ctx context.Context) (*cloud, error) {
	if connected := s.cloud.Load(); connected != nil {
		return connected, nil
	}
	if err := s.connecting.Acquire(ctx, 1); err != nil {
		return nil, explain("logging in", err)
	}
	defer s.connecting.Release(1)
	if connected := s.cloud.Load(); connected != nil {
		return connected, nil
	}
	if s.mistake != nil && time.Since(s.mistakenAt) < mistakeAge*s.pace {
		return nil, s.mistake
	}

	granted, err := s.logIn(ctx)
	if err != nil {
		return nil, err
	}
	connected, err := s.discover(ctx, granted)
	if err == nil {
		s.cloud.Store(connected)
	} else if problem.Of(err).NeedsPerson {
		s.mistake = err
		s.mistakenAt = time.Now()
	}
	return connected, err
}
