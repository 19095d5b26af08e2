package vsphere

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

// login serialises the logins to one API, so that a burst of expired calls causes one.
type login struct {
	logIn func(context.Context) error

	mu sync.Mutex
	// serial counts successful logins, so that a caller can name the one that it saw expire.
	serial int
	valid  bool
}

// noneExpired is the serial for a caller that has seen no login expire.
const noneExpired = 0

// ensure logs in unless there is a valid login other than the expired one, and returns the login's serial.
func (l *login) ensure(ctx context.Context, expired int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.valid && l.serial != expired {
		return l.serial, nil
	}
	l.valid = false
	if err := l.logIn(ctx); err != nil {
		return 0, err
	}
	l.serial++
	l.valid = true
	return l.serial, nil
}

// with runs call logged in, and once more if vCenter refused it for an expired login.
func (l *login) with(ctx context.Context, call func() error) error {
	serial, err := l.ensure(ctx, noneExpired)
	if err != nil {
		return err
	}
	err = call()
	if !loginExpired(err) {
		return err
	}
	if _, err = l.ensure(ctx, serial); err != nil {
		return err
	}
	return call()
}

// end logs out if there is a login.
func (l *login) end(logout func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.valid {
		return nil
	}
	l.valid = false
	return logout()
}

var errUnauthorized = errors.New("401 Unauthorized")

func loginExpired(err error) bool {
	if err == nil {
		return false
	}
	return isFault[*types.NotAuthenticated](err) || rest.IsStatusError(err, http.StatusUnauthorized) || errors.Is(err, errUnauthorized)
}

func (s *Session) loginSOAP(ctx context.Context) error {
	if s.vim == nil {
		if err := s.dial(ctx); err != nil {
			return s.explain("connecting", err)
		}
	}
	return s.tryLogin(ctx, "soap", func() error {
		_, err := methods.Login(ctx, counted{s.soap}, &types.Login{
			This: *s.vim.ServiceContent.SessionManager, UserName: s.creds.Username, Password: s.creds.password, Locale: "en_US",
		})
		return err
	})
}

func (s *Session) loginREST(ctx context.Context) error {
	if err := s.Connect(ctx); err != nil {
		return err
	}
	return s.tryLogin(ctx, "rest", func() error {
		s.rest.SessionID("")
		return s.rest.Login(ctx, url.UserPassword(s.creds.Username, s.creds.password))
	})
}

// tryLogin sends a login if the session is still open and the gate allows it.
func (s *Session) tryLogin(ctx context.Context, api string, login func() error) error {
	if s.isClosed() {
		return s.closedProblem()
	}
	return s.gate.Try(ctx, s.creds, func() error {
		err := metrics.Logins.Count(api, login())
		if isFault[*types.InvalidLogin](err) || rest.IsStatusError(err, http.StatusUnauthorized) {
			return LoginRefused(s.creds)
		}
		return s.explain("logging in", err)
	})
}

// Connect logs in unless the session is open already.
func (s *Session) Connect(ctx context.Context) error {
	_, err := s.soapLogin.ensure(ctx, noneExpired)
	return err
}
