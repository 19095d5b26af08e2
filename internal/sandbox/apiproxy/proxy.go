// Package apiproxy stands between one client and the API server, to count, watch and break its requests.
package apiproxy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// Request is what a client asks for.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is plural and includes the subresource, as in "vsphereagents/status". It is empty for discovery.
	Resource        string
	Namespace, Name string
}

func (r Request) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Verb, r.Resource, strings.Trim(r.Namespace+"/"+r.Name, "/")))
}

// IsWrite reports whether the request changes anything.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// ListFault is a way for lists and watches to go wrong.
type ListFault int

// The faults that a resource's lists can have. Gets and writes are unaffected.
const (
	ListsWork ListFault = iota
	ListsFail
	ListsEmpty
)

// Proxy is plain HTTP on loopback, and adds the credentials itself.
type Proxy struct {
	// URL is the address for the client.
	URL string

	server     *wire.Server
	upstream   *httputil.ReverseProxy
	requests   wire.Counter
	afterWrite wire.Hook

	mu        sync.Mutex
	before    func(Request)
	forbidden []Request
	faults    map[string]ListFault
	watches   map[*watch]struct{}
	// mustList holds the paths whose watches were cut and may not resume where they left off.
	mustList map[string]bool
	// staleUntil says, by resource, when its watches deliver again.
	staleUntil map[string]time.Time
}

type watch struct {
	resource, path string
	cancel         func()
}

// Start starts a proxy that acts with the identity in config.
func Start(config *rest.Config) (*Proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	p := &Proxy{faults: map[string]ListFault{}, watches: map[*watch]struct{}{}, mustList: map[string]bool{}, staleUntil: map[string]time.Time{}}
	p.upstream = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			// Compression only costs CPU on loopback.
			r.Out.Header.Set("Accept-Encoding", "identity")
		},
		Transport:    transport,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { wire.Drop() },
		ErrorLog:     log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusForbidden {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.forbidden = append(p.forbidden, parse(response.Request))
			}
			return nil
		},
	}
	p.server, err = wire.Serve(http.HandlerFunc(p.serve), nil)
	if err != nil {
		return nil, err
	}
	p.URL = "http://" + p.server.Addr
	return p, nil
}

// Close stops the proxy.
func (p *Proxy) Close() { p.server.Close() }

// SetAway makes the API server unreachable, or reachable again.
func (p *Proxy) SetAway(away bool) { p.server.SetAway(away) }

// AfterWrite installs a hook for successful writes; nil removes it. Descriptions read "api patch agents ns/name".
func (p *Proxy) AfterWrite(hook wire.WriteHook) { p.afterWrite.Set(hook) }

// Before installs a function that runs before each request is forwarded, and may block it; nil removes it.
func (p *Proxy) Before(f func(Request)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before = f
}

// Requests counts requests under names such as "patch vsphereagents/status". Discovery counts as "get".
func (p *Proxy) Requests() wire.Counts { return p.requests.Snapshot() }

// Forbidden returns the requests that the API server answered with 403.
func (p *Proxy) Forbidden() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.forbidden)
}

// SetListFault applies to a resource such as "agents". Its open watches are cut, and their informers must list again.
func (p *Proxy) SetListFault(resource string, fault ListFault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[resource] = fault
	for w := range p.watches {
		if w.resource == resource {
			p.mustList[w.path] = true
			w.cancel()
		}
	}
}

var parser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func parse(r *http.Request) Request {
	info, err := parser.NewRequestInfo(r)
	if err != nil {
		return Request{Verb: strings.ToLower(r.Method)}
	}
	return Request{Verb: info.Verb, Resource: strings.TrimSuffix(info.Resource+"/"+info.Subresource, "/"), Namespace: info.Namespace, Name: info.Name}
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	asked := parse(r)
	p.requests.Add(strings.TrimSpace(asked.Verb + " " + asked.Resource))
	p.mu.Lock()
	before := p.before
	p.mu.Unlock()
	if before != nil {
		before(asked)
	}

	switch {
	case asked.Verb == "list" || asked.Verb == "watch":
		p.serveCollection(w, r, asked)
	case asked.IsWrite():
		reply := wire.Record(p.upstream, r)
		hook := p.afterWrite.Get()
		if hook != nil && reply.Code < http.StatusMultipleChoices && hook("api "+asked.String()) {
			wire.Drop()
		}
		wire.Send(w, reply)
	default:
		p.upstream.ServeHTTP(w, r)
	}
}

func (p *Proxy) serveCollection(w http.ResponseWriter, r *http.Request, asked Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	open := &watch{resource: asked.Resource, path: r.URL.Path, cancel: cancel}
	query := r.URL.Query()
	resumes := asked.Verb == "watch" && query.Get("sendInitialEvents") != "true"

	p.mu.Lock()
	fault := p.faults[asked.Resource]
	expired := resumes && p.mustList[open.path]
	delete(p.mustList, open.path)
	if asked.Verb == "watch" {
		p.watches[open] = struct{}{}
	}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, open)
	}()

	switch {
	case fault == ListsFail:
		refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError, "etcdserver: request timed out")
	case expired:
		refuse(w, http.StatusGone, metav1.StatusReasonExpired, "too old resource version")
	default:
		r = r.Clone(ctx)
		if fault == ListsEmpty {
			query.Set("labelSelector", "sandbox.invalid/matches=nothing")
			r.URL.RawQuery = query.Encode()
		}
		if asked.Verb == "watch" {
			w = delayedWriter{ResponseWriter: w, wait: func() error { return p.awaitDelivery(ctx, asked.Resource) }}
		}
		p.upstream.ServeHTTP(w, r)
	}
}

func refuse(w http.ResponseWriter, code int, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{ // The client may be gone.
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message,
	})
}
