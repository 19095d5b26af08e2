package reliability

import (
	"strings"
	"sync"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
	"github.com/poolforge/poolforge/test/rig"
)

// breath spaces out the looks of a wait. Sixteen tests that mostly wait would otherwise keep the API server busy.
const breath = 300 * time.Millisecond

// Until is the rig's, with fewer looks.
func (s *site) Until(what string, holds func() bool) {
	s.T.Helper()
	s.Rig.Until(what, func() bool {
		if holds() {
			return true
		}
		time.Sleep(breath)
		return false
	})
}

// Settle is the rig's, but asks the API server only once vCenter and the watch caches look right.
func (s *site) Settle(nodes, spares int) {
	s.T.Helper()
	s.Rig.Until("the numbers of Machines, Agents and VMs are right", func() bool {
		return len(s.Machines()) == nodes && len(s.Agents()) == nodes+spares && len(s.VCenter.VMs()) == nodes+spares
	})
	s.Rig.Settle(nodes, spares)
}

// ScaleTo is the rig's, with this Settle.
func (s *site) ScaleTo(nodes int) {
	s.T.Helper()
	s.scale(nodes)
	s.Settle(nodes, 0)
}

// latch stops the product at a chosen moment until the test lets it go on.
type latch struct {
	site           *site
	reached, ended chan struct{}
	arrive, open   func()
}

func (s *site) newLatch() *latch {
	l := &latch{site: s, reached: make(chan struct{}), ended: make(chan struct{})}
	l.arrive, l.open = sync.OnceFunc(func() { close(l.reached) }), sync.OnceFunc(func() { close(l.ended) })
	s.T.Cleanup(l.open)
	return l
}

func (l *latch) hold() { l.arrive(); <-l.ended }

func (l *latch) await() {
	l.site.T.Helper()
	select {
	case <-l.reached:
	case <-time.After(rig.Patience):
		l.site.T.Fatal("the product never got to the latch")
	}
}

// holdAfter holds back the replies to a kind of vCenter write, which has taken effect by then.
func (s *site) holdAfter(write string) *latch {
	l := s.newLatch()
	s.VCenter.AfterWrite(func(description string) bool {
		if strings.Contains(description, write) {
			l.hold()
		}
		return false
	})
	return l
}

// holdBefore holds back a kind of request to the API server.
func (s *site) holdBefore(verb, resource string) *latch {
	l := s.newLatch()
	s.product.API.Before(func(r apiproxy.Request) {
		if r.Verb == verb && r.Resource == resource {
			l.hold()
		}
	})
	return l
}
