package wire

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// WriteHook is called after a write has taken effect and before its reply is sent. Returning true drops the reply.
// It may be called from several goroutines at once.
type WriteHook func(description string) (dropReply bool)

// Hook holds a WriteHook that can be swapped while requests are served. The zero value holds none.
type Hook struct{ current atomic.Pointer[WriteHook] }

// Set installs f, or removes the hook when f is nil.
func (h *Hook) Set(f WriteHook) { h.current.Store(&f) }

// Get returns the installed hook, or nil.
func (h *Hook) Get() WriteHook {
	f := h.current.Load()
	if f != nil {
		return *f
	}
	return nil
}

// Record runs the handler and holds its reply back.
func Record(handler http.Handler, r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, r)
	return reply
}

// Send delivers a reply that Record held back.
func Send(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // The client may be gone, on purpose.
}

// Drop ends the current request by closing its connection. It does not return.
func Drop() { panic(http.ErrAbortHandler) }

// Counts is a number of calls by name.
type Counts map[string]int

// Total adds up the names that start with one of the prefixes, or all names when there is none.
func (c Counts) Total(prefixes ...string) int {
	total := 0
	for name, n := range c {
		if len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			total += n
		}
	}
	return total
}

// Since returns the calls made after the earlier snapshot.
func (c Counts) Since(earlier Counts) Counts {
	added := Counts{}
	for name, n := range c {
		if n > earlier[name] {
			added[name] = n - earlier[name]
		}
	}
	return added
}

// Counter counts calls from many goroutines. The zero value is ready.
type Counter struct {
	mu     sync.Mutex
	counts Counts
}

// Add counts one call.
func (c *Counter) Add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = Counts{}
	}
	c.counts[name]++
}

// Snapshot returns a copy of the counts.
func (c *Counter) Snapshot() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}
