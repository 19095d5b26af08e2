package vsphere

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/problem"
)

// callTimeout bounds one request. Tasks and uploads take as long as they take.
const callTimeout = time.Minute

type moRef = types.ManagedObjectReference

// Session is a login to one vCenter that renews itself when vCenter ends it.
// There is no liveness check, so it needs no privilege for one and costs no call.
type Session struct {
	creds  Credentials
	gate   LoginGate
	soap   *soap.Client
	closed atomic.Bool

	// vim and rest are set by the first SOAP login.
	vim       *vim25.Client
	rest      *rest.Client
	soapLogin login
	restLogin login

	tasks      taskWatcher
	view       memo[struct{}, moRef]
	inventory  memo[struct{}, *Inventory]
	tags       tagCatalog
	policies   memo[string, *storagePolicy]
	templates  memo[moRef, *types.VirtualMachineConfigInfo]
	folders    memo[folderKey, moRef]
	files      memo[File, int64]
	namespaces memo[File, string]
	automated  memo[moRef, bool]
	versions   memo[moRef, []versionOffer]
	guests     memo[guestKey, []string]
	spreader   spreader
	// holders has the isoHolders that the last search of each datastore found, by its ID.
	holders sync.Map
	// rulesChecked has the last ruleCheck of each pool, by UID.
	rulesChecked sync.Map
	// latest is the last inventory that was read, however old, and doubted the last that was given up for a fault.
	latest, doubted atomic.Pointer[Inventory]
}

func newSession(creds Credentials, gate LoginGate, concurrency int) *Session {
	client := soap.NewClient(&url.URL{Scheme: "https", Host: creds.Server, Path: vim25.Path}, false)
	client.UserAgent = "poolforge"
	transport := client.DefaultTransport()
	transport.TLSClientConfig = creds.tlsConfig()
	transport.DialTLSContext = nil // govmomi's dialer ignores the context
	transport.MaxIdleConnsPerHost = 2 * concurrency
	s := &Session{creds: creds, gate: gate, soap: client}
	s.soapLogin.do, s.restLogin.do = s.loginSOAP, s.loginREST
	s.tasks.session = s
	return s
}

// Server is the vCenter's address.
func (s *Session) Server() string { return s.creds.Server }

// login serialises the logins to one API, so that a burst of expired calls causes one.
type login struct {
	do func(context.Context) error

	mu sync.Mutex
	// serial counts successful logins; a caller names the one that it saw expire.
	serial int
	valid  bool
}

func (l *login) ensure(ctx context.Context, expired int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.valid && l.serial != expired {
		return l.serial, nil
	}
	l.valid = false
	if err := l.do(ctx); err != nil {
		return 0, err
	}
	l.serial++
	l.valid = true
	return l.serial, nil
}

// with runs call logged in, and once more if vCenter refused it for an expired login.
func (l *login) with(ctx context.Context, call func() error) error {
	serial, err := l.ensure(ctx, 0)
	if err != nil {
		return err
	}
	if err = call(); !loginExpired(err) {
		return err
	}
	if _, err = l.ensure(ctx, serial); err != nil {
		return err
	}
	return call()
}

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
	return err != nil && (is[*types.NotAuthenticated](err) ||
		rest.IsStatusError(err, http.StatusUnauthorized) || errors.Is(err, errUnauthorized))
}

func (s *Session) loginSOAP(ctx context.Context) error {
	if s.vim == nil {
		if err := s.dial(ctx); err != nil {
			return s.explain("connecting", err)
		}
	}
	return s.attempt(ctx, "soap", func() error {
		_, err := methods.Login(ctx, counted{s.soap}, &types.Login{
			This: *s.vim.ServiceContent.SessionManager, UserName: s.creds.Username, Password: s.creds.password, Locale: "en_US",
		})
		return err
	})
}

// dial builds the clients. govmomi sets the API version of requests only when it is handed the bare SOAP
// client, so ours is wrapped afterwards.
func (s *Session) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	metrics.Calls.WithLabelValues("RetrieveServiceContent").Inc()
	client, err := vim25.NewClient(ctx, s.soap)
	if err != nil {
		return err
	}
	client.RoundTripper = renewing{s}
	s.vim = client
	s.rest = rest.NewClient(client)
	return nil
}

func (s *Session) loginREST(ctx context.Context) error {
	if err := s.Connect(ctx); err != nil {
		return err
	}
	return s.attempt(ctx, "rest", func() error {
		s.rest.SessionID("")
		return s.rest.Login(ctx, url.UserPassword(s.creds.Username, s.creds.password))
	})
}

func (s *Session) attempt(ctx context.Context, api string, login func() error) error {
	if s.closed.Load() {
		return problem.Transient("SessionClosed", "the session with vCenter %s was closed", s.creds.Server)
	}
	return s.gate.Try(ctx, s.creds, func() error {
		err := metrics.Logins.Count(api, login())
		if is[*types.InvalidLogin](err) || rest.IsStatusError(err, http.StatusUnauthorized) {
			return LoginRefused(s.creds)
		}
		return s.explain("logging in", err)
	})
}

// Connect logs in unless the session is open already.
func (s *Session) Connect(ctx context.Context) error {
	_, err := s.soapLogin.ensure(ctx, 0)
	return err
}

func (s *Session) close() {
	s.closed.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	err := errors.Join(
		s.restLogin.end(func() error { return s.rest.Logout(ctx) }),
		s.soapLogin.end(func() error {
			_, err := methods.Logout(ctx, counted{s.soap}, &types.Logout{This: *s.vim.ServiceContent.SessionManager})
			return err
		}))
	if err != nil {
		log.Log.Info("Could not log out of vCenter", "server", s.creds.Server, "error", err.Error())
	}
	s.soap.CloseIdleConnections()
}

// counted bounds and counts each SOAP request.
type counted struct{ next soap.RoundTripper }

func (c counted) RoundTrip(ctx context.Context, req, res soap.HasFault) error {
	metrics.Calls.WithLabelValues(strings.TrimSuffix(reflect.TypeOf(req).Elem().Name(), "Body")).Inc()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.next.RoundTrip(ctx, req, res)
}

// renewing repeats a SOAP request that met an expired login. vCenter has not acted on such a request.
type renewing struct{ s *Session }

func (r renewing) RoundTrip(ctx context.Context, req, res soap.HasFault) error {
	return r.s.soapLogin.with(ctx, func() error {
		reflect.ValueOf(res).Elem().SetZero() // or the first answer's fault would stay
		return counted{r.s.soap}.RoundTrip(ctx, req, res)
	})
}

// retrieve reads properties. vCenter reports an expired login here inside a successful answer.
func (s *Session) retrieve(ctx context.Context, spec types.PropertyFilterSpec) (objects []types.ObjectContent, err error) {
	err = s.soapLogin.with(ctx, func() error {
		if objects, err = retrieveAll(ctx, counted{s.soap}, s.vim.ServiceContent.PropertyCollector, spec); err != nil {
			return err
		}
		for _, object := range objects {
			for _, missing := range object.MissingSet {
				if _, expired := missing.Fault.Fault.(*types.NotAuthenticated); expired {
					return errUnauthorized
				}
			}
		}
		return nil
	})
	return objects, err
}
