package allow

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// entry is one item of a list. It has either a name, a domain or a network.
type entry struct {
	name string
	// domain starts with a dot, and stands for every name that ends in it.
	domain  string
	network netip.Prefix
	// port is zero for any.
	port uint64
}

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// parseEntry reads a host as people type it or paste it from a browser. A scheme and a path are ignored.
func parseEntry(typed string) (entry, error) {
	text := strings.Trim(strings.TrimSpace(typed), `"'`)
	if network, err := netip.ParsePrefix(text); err == nil {
		return entry{network: network}, nil
	}
	if ip, err := netip.ParseAddr(text); err == nil {
		return entry{network: only(ip)}, nil
	}
	invalid := fmt.Errorf("%q is not a host; write it like host.example.com, host.example.com:8443, *.example.com or 192.0.2.0/24, "+
		"or list nothing to allow all", typed)
	if !strings.Contains(text, "://") {
		text = "//" + strings.TrimPrefix(text, "//")
	}
	address, err := url.Parse(text)
	if err != nil || address.User != nil {
		return entry{}, invalid
	}
	var parsed entry
	if address.Port() != "" {
		parsed.port, err = strconv.ParseUint(address.Port(), 10, 16)
		if err != nil || parsed.port == 0 {
			return entry{}, invalid
		}
	}
	if ip, err := netip.ParseAddr(address.Hostname()); err == nil {
		// What looks like a network and is none must not pass for one address with a path.
		if _, err := strconv.Atoi(strings.Trim(address.Path, "/")); err == nil {
			return entry{}, invalid
		}
		parsed.network = only(ip)
		return parsed, nil
	}
	name, isDomain := cutWildcard(address.Hostname())
	name = canonical(name)
	if !hostName.MatchString(name) {
		return entry{}, invalid
	}
	if isDomain {
		parsed.domain = "." + name
	} else {
		parsed.name = name
	}
	return parsed, nil
}

// cutWildcard also takes a leading dot, as NO_PROXY does.
func cutWildcard(host string) (name string, found bool) {
	if name, found := strings.CutPrefix(host, "*."); found {
		return name, true
	}
	return strings.CutPrefix(host, ".")
}

func only(ip netip.Addr) netip.Prefix { return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()) }

// canonical returns a name as net/http would dial it. Lowering its case alone would take some letters for ASCII
// that the resolver does not.
func canonical(name string) string {
	if ascii, err := idna.Lookup.ToASCII(name); err == nil {
		name = ascii
	}
	lowerASCII := func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}
	return strings.TrimSuffix(strings.Map(lowerASCII, name), ".")
}

// target is where a request goes.
type target struct{ host, port string }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func targetOf(address *url.URL) target {
	return target{host: canonical(address.Hostname()), port: cmp.Or(address.Port(), defaultPorts[address.Scheme])}
}

func (t target) String() string { return net.JoinHostPort(t.host, t.port) }

func (t target) matches(e entry) bool {
	if e.port != 0 && t.port != strconv.FormatUint(e.port, 10) {
		return false
	}
	if ip, err := netip.ParseAddr(t.host); err == nil {
		return e.network.Contains(ip.Unmap())
	}
	if !hostName.MatchString(t.host) {
		return false
	}
	return t.host == e.name || (e.domain != "" && strings.HasSuffix(t.host, e.domain))
}
