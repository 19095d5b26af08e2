package vsphere

import (
	"context"
	"io"
	"net/http"
	"slices"
)

// Relay duplicates a file by reading it from one datastore while it writes it to another. Unlike Copy, it needs no
// connection between their hosts.
func (s *Session) Relay(ctx context.Context, from, to File, size int64) error {
	forward := func(content io.Reader) error {
		return s.Upload(ctx, to, func() io.Reader { return content }, size)
	}
	_, err := s.transfer(ctx, transfer{method: http.MethodGet, file: from, receive: forward})
	return s.explain("reading "+from.String(), err)
}

// areApart reports whether both datastores have hosts, and no host has both.
func (inv *Inventory) areApart(a, b Datastore) bool {
	hosts := inv.ofType("HostSystem")
	ofA := filter(hosts, func(host *node) bool { return host.has(a.ref()) })
	hasB := func(host *node) bool { return host.has(b.ref()) }
	return len(ofA) > 0 && slices.ContainsFunc(hosts, hasB) && !slices.ContainsFunc(ofA, hasB)
}
