package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform/memo"
	"github.com/poolforge/poolforge/internal/problem"
)

// callTimeout bounds one request. Tasks, uploads and watches take as long as they take.
const callTimeout = time.Minute

const logoutTimeout = 5 * time.Second

type moRef = types.ManagedObjectReference

// Session is a login to one vCenter that renews itself when vCenter ends it.
// There is no liveness check, so it needs no privilege for one and costs no call.
type Session struct {
	// name tells the session from every other of this process. A digest of the credentials would let a password be guessed.
	name  string
	creds Credentials
	gate  LoginGate
	soap  *soap.Client
	// lifetime ends when the session is closed.
	lifetime    context.Context
	endLifetime context.CancelFunc

	// vim and rest are set by the first SOAP login.
	vim       *vim25.Client
	rest      *rest.Client
	soapLogin login
	restLogin login

	tasks      taskWatcher
	tagService tagService

	// These remember what vCenter has answered, for all the pools that share the session.
	view       memo.Memo[struct{}, moRef]
	inventory  memo.Memo[struct{}, *Inventory]
	tags       tagCatalog
	policies   memo.Memo[string, *storagePolicy]
	templates  memo.Memo[moRef, *types.VirtualMachineConfigInfo]
	folders    memo.Memo[folderKey, moRef]
	files      memo.Memo[File, int64]
	namespaces memo.Memo[File, string]
	clusters   memo.Memo[moRef, *types.ClusterConfigInfoEx]
	automated  memo.Memo[moRef, bool]
	versions   memo.Memo[moRef, []versionOffer]
	guests     memo.Memo[guestKey, []string]
	offers     memo.Memo[moRef, deviceOffers]
	profiles   memo.Memo[profilesKey, []types.VirtualMachineVgpuProfileInfo]
	deviceUse  memo.Memo[moRef, *deviceUse]

	spreader spreader
	claims   deviceClaims
	// holders has the isoHolders that the last search of each datastore found, by its ID.
	holders sync.Map
	// rulesChecked has the last ruleCheck of each pool, by UID.
	rulesChecked sync.Map
	// leftovers has the watchObjects that could not be destroyed, as its keys.
	leftovers sync.Map
	// latest is the last inventory that was read, however old.
	latest atomic.Pointer[Inventory]
	// invalidated is the last inventory that was given up because of a fault.
	invalidated atomic.Pointer[Inventory]
}

// sessionCount numbers the sessions of this process.
var sessionCount atomic.Int64

func newSession(creds Credentials, gate LoginGate, concurrency int, allowed *allow.List) *Session {
	client := soap.NewClient(&url.URL{Scheme: "https", Host: creds.Server, Path: vim25.Path}, false)
	client.UserAgent = "poolforge"
	transport := client.DefaultTransport()
	transport.TLSClientConfig = creds.tlsConfig()
	// The dialer that govmomi installs ignores the context.
	transport.DialTLSContext = nil
	transport.MaxIdleConnsPerHost = 2 * concurrency
	allowed.Guard(transport)
	s := &Session{creds: creds, gate: gate, soap: client}
	s.name = fmt.Sprintf("%s#%d", creds.Server, sessionCount.Add(1))
	s.lifetime, s.endLifetime = context.WithCancel(context.Background())
	s.soapLogin.logIn = s.loginSOAP
	s.restLogin.logIn = s.loginREST
	s.tasks.session = s
	return s
}

// Server is the vCenter's address.
func (s *Session) Server() string { return s.creds.Server }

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

// close ends any watch, logs out of both APIs, and refuses any later login.
func (s *Session) close() {
	s.endLifetime()
	s.tagService.endOutage()
	ctx, cancel := context.WithTimeout(context.Background(), logoutTimeout)
	defer cancel()
	soapErr := s.soapLogin.end(func() error {
		_, err := methods.Logout(ctx, counted{s.soap}, &types.Logout{This: *s.vim.ServiceContent.SessionManager})
		return err
	})
	// This comes last, because a tag service that hangs uses up all the time.
	restErr := s.restLogin.end(func() error { return s.rest.Logout(ctx) })
	if err := errors.Join(restErr, soapErr); err != nil {
		log.Log.Info("Could not log out of vCenter", "server", s.creds.Server, "error", err.Error())
	}
	s.soap.CloseIdleConnections()
}

func (s *Session) isClosed() bool { return s.lifetime.Err() != nil }

func (s *Session) closedProblem() error {
	return problem.Transient("SessionClosed", "the session with vCenter %s was closed", s.creds.Server)
}

// Unverified reports whether the session accepts any certificate.
func (s *Session) Unverified() bool { return s.creds.insecure && s.creds.thumbprint == "" }
