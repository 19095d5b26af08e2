package apiproxy

import (
	"context"
	"net/http"
	"time"
)

// DelayWatches holds back the events of a resource such as "agents" for a while, and then delivers them in order.
// Meanwhile the client's cache is stale and has no way to know. Gets, lists and writes are unaffected.
func (p *Proxy) DelayWatches(resource string, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.staleUntil[resource] = time.Now().Add(delay)
}

func (p *Proxy) awaitDelivery(ctx context.Context, resource string) error {
	p.mu.Lock()
	remaining := time.Until(p.staleUntil[resource])
	p.mu.Unlock()
	if remaining <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(remaining):
		return nil
	}
}

// delayedWriter waits before each write.
type delayedWriter struct {
	http.ResponseWriter
	wait func() error
}

func (w delayedWriter) Write(data []byte) (int, error) {
	if err := w.wait(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the reverse proxy flush each event.
func (w delayedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
