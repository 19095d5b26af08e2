package vsphere

import (
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/soap"

	"github.com/poolforge/poolforge/internal/metrics"
)

// counted bounds and counts each SOAP request.
type counted struct{ next soap.RoundTripper }

func (c counted) RoundTrip(ctx context.Context, req, res soap.HasFault) error {
	return send(ctx, c.next, callTimeout, req, res)
}

// longPoll is counted for a request that vCenter is meant to sit on.
type longPoll struct{ next soap.RoundTripper }

func (l longPoll) RoundTrip(ctx context.Context, req, res soap.HasFault) error {
	return send(ctx, l.next, watchTimeout, req, res)
}

func send(ctx context.Context, next soap.RoundTripper, timeout time.Duration, req, res soap.HasFault) error {
	method := strings.TrimSuffix(reflect.TypeOf(req).Elem().Name(), "Body")
	metrics.Calls.WithLabelValues(method).Inc()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return next.RoundTrip(ctx, req, res)
}

// renewing repeats a SOAP request that met an expired login. vCenter has not acted on such a request.
type renewing struct{ session *Session }

func (r renewing) RoundTrip(ctx context.Context, req, res soap.HasFault) error {
	return r.session.soapLogin.with(ctx, func() error {
		// The answer is cleared, or the first attempt's fault would stay in it.
		reflect.ValueOf(res).Elem().SetZero()
		return counted{r.session.soap}.RoundTrip(ctx, req, res)
	})
}
