// Package allow keeps a worker from calling addresses that a pool's author has chosen and the administrator has not.
package allow

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/poolforge/poolforge/internal/problem"
)

// ReasonNotAllowed is the problem of an address that a List refuses.
const ReasonNotAllowed = "EndpointNotAllowed"

// Lists are the administrator's lists for all that a worker calls on a pool's behalf.
type Lists struct{ VCenters, Clouds, ImageHosts *List }

// Bind adds a flag for each list.
func (l *Lists) Bind(flags *pflag.FlagSet) {
	l.VCenters = bind(flags, "allowed-vcenters", "allowed.vcenters", "The only vCenters that pools may use")
	l.Clouds = bind(flags, "allowed-clouds", "allowed.clouds", "The only hosts of Keystone and of its catalog's endpoints that pools may use")
	l.ImageHosts = bind(flags, "allowed-image-hosts", "allowed.imageHosts", "The only hosts that an InfraEnv's downloads may come from")
}

// Args returns the flags that give another command the same lists.
func (l *Lists) Args() []string {
	var args []string
	for _, list := range []*List{l.VCenters, l.Clouds, l.ImageHosts} {
		if list != nil && len(list.typed) > 0 {
			args = append(args, "--"+list.flag+"="+list.String())
		}
	}
	return args
}

func bind(flags *pflag.FlagSet, flag, chartValue, usage string) *List {
	list := &List{flag: flag, setting: fmt.Sprintf("the chart's %s (--%s)", chartValue, flag)}
	flags.Var(list, flag, usage+", as host, host:port, *.domain or CIDR; defaults to all")
	return list
}

// List is the addresses of one kind that may be called. A nil or empty one allows all.
type List struct {
	flag string
	// setting tells people where the list is kept.
	setting string
	typed   []string
	entries []entry
}

// Set adds entries that are separated by commas. An empty one is an error, because a list that was meant to restrict
// must not come to allow everything.
func (l *List) Set(text string) error {
	for typed := range strings.SplitSeq(text, ",") {
		parsed, err := parseEntry(typed)
		if err != nil {
			return err
		}
		l.typed = append(l.typed, typed)
		l.entries = append(l.entries, parsed)
	}
	return nil
}

func (l *List) String() string { return strings.Join(l.typed, ",") }

// Type names the flag's value in the help.
func (*List) Type() string { return "hosts" }

// Check refuses an address that is not on the list. It resolves no name. Its error quotes only the host and the port,
// because the rest of a URL can be a credential, and it keeps the list from the tenant who reads it.
func (l *List) Check(address *url.URL) error {
	if l == nil || len(l.entries) == 0 {
		return nil
	}
	called := targetOf(address)
	if slices.ContainsFunc(l.entries, called.matches) {
		return nil
	}
	return problem.Config(ReasonNotAllowed, "%s is not an allowed address, so it was not contacted; use one that is allowed, "+
		"or have the hub's administrator add it to %s", called, l.setting)
}

// Guard makes a transport check each request, and so each redirect, before it connects. The transport asks for the
// proxy at that moment, and that hook holds for every client that shares it. A dialer would see only the proxy's address.
func (l *List) Guard(transport *http.Transport) {
	chooseProxy := transport.Proxy
	transport.Proxy = func(request *http.Request) (*url.URL, error) {
		if err := l.Check(request.URL); err != nil {
			return nil, err
		}
		return chooseProxy(request)
	}
}
