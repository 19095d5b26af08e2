package vsphere

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/problem"
)

// Tags are served apart from the rest of vCenter, and VMs work without them. So once a request shows that the service
// is down, all others fail at once, and one probe in the background finds out when it is back.

const (
	// tagTimeout bounds a request that somebody waits for.
	tagTimeout = 5 * time.Second
	// The pause before a probe doubles from firstProbe to slowestProbe, which also bounds the probe itself.
	firstProbe   = time.Second
	slowestProbe = 30 * time.Second
)

// tagService is what a session knows of the health of the service for tags.
type tagService struct {
	mu sync.Mutex
	// outage is nil while the service is taken to be up.
	outage error
	// stopProbing is set during an outage.
	stopProbing context.CancelFunc
}

func (t *tagService) currentOutage() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outage
}

// beginOutage starts the probing, unless an outage is known already.
func (t *tagService) beginOutage(outage error, probeUntilUp func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outage != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.outage = outage
	t.stopProbing = cancel
	go func() {
		probeUntilUp(ctx)
		t.endOutage()
	}()
}

func (t *tagService) endOutage() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outage != nil {
		t.stopProbing()
		t.outage = nil
	}
}

type tagCall func(context.Context, *tags.Manager) error

// withTags makes one request, logged in, unless the service is down. govmomi's helpers that make several hide the
// status of an expired login in their errors, so they are not used.
func (s *Session) withTags(ctx context.Context, method string, call tagCall) error {
	outage := s.tagService.currentOutage()
	if outage != nil {
		return outage
	}
	err := s.requestTags(ctx, tagTimeout, method, call)
	if ctx.Err() != nil || !showsOutage(err) {
		return err
	}
	outage = problem.Transient("TagServiceDown", "the tag service of vCenter %s does not work: %v; see its vAPI Endpoint service",
		s.creds.Server, rootCause(err))
	s.tagService.beginOutage(outage, s.probeTags)
	return outage
}

func (s *Session) requestTags(ctx context.Context, timeout time.Duration, method string, call tagCall) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.restLogin.with(ctx, func() error {
		metrics.Calls.WithLabelValues(method).Inc()
		return call(ctx, tags.NewManager(s.rest))
	})
}

var serverFailures = []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// showsOutage tells a failure of the service from its answer to one request.
func showsOutage(err error) bool {
	// Only a login returns a problem. One that was refused must not be probed, which could lock the account.
	if wraps[*problem.Problem](err) {
		return !problem.Is(err, ReasonLoginRefused)
	}
	hasStatus := func(status int) bool { return rest.IsStatusError(err, status) }
	return wraps[*url.Error](err) || errors.Is(err, context.DeadlineExceeded) || slices.ContainsFunc(serverFailures, hasStatus)
}

// probeTags returns when the service answers again, or the session is closed.
func (s *Session) probeTags(ctx context.Context) {
	list := func(ctx context.Context, manager *tags.Manager) error {
		_, err := manager.ListTags(ctx)
		return err
	}
	const immediate, sliding = false, true
	pause := wait.Backoff{Duration: firstProbe, Factor: 2, Cap: slowestProbe, Steps: math.MaxInt}.DelayFunc()
	// The only error is the end of the context, which also ends the outage.
	_ = pause.Until(ctx, immediate, sliding, func(ctx context.Context) (done bool, _ error) {
		if s.isClosed() {
			return true, nil
		}
		err := s.requestTags(ctx, slowestProbe, "FindTag", list)
		return !showsOutage(err), nil
	})
}
