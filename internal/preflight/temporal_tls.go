package preflight

import (
	"net"
	"regexp"
	"strings"

	"go.temporal.io/sdk/client"
)

// bundledService matches the names of the Service that the chart makes for its own Temporal, which cannot have TLS.
var bundledService = regexp.MustCompile(`^[^.]*poolforge[^.]*-temporal(\.[^.]+\.svc(\.cluster\.local)?)?$`)

// warnOfPlainTemporal leaves out the bundled server, and loopback, which is a port-forward or a development server.
func warnOfPlainTemporal(r *Report, options client.Options) {
	host := hostOf(options.HostPort)
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	if options.ConnectionOptions.TLS != nil || local || bundledService.MatchString(host) {
		return
	}
	r.add(Temporal, Warning, "TemporalNotEncrypted", "Temporal at %s is used without TLS, so whoever is on the way can read and alter "+
		"workflows; have it serve TLS, and set the chart's temporal.tls and, for this command, TEMPORAL_TLS=true", options.HostPort)
}

// hostOf takes an address without a port for a host.
func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.TrimSuffix(strings.ToLower(address), ".")
}
