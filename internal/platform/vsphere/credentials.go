package vsphere

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// Credentials are one way into one vCenter. Equal values share a session.
type Credentials struct {
	// Server is the host, with a port unless that is 443.
	Server   string
	Username string

	password   string
	ca         string
	thumbprint string
	insecure   bool
}

// String keeps the password out of anything that prints the value.
func (c Credentials) String() string { return c.Username + " at " + c.Server }

// Fingerprint is the material that tells one login attempt from another. It contains the password.
func (c Credentials) Fingerprint() (account, secret string) {
	return c.Server + "\x00" + strings.ToLower(c.Username), c.password
}

// ParseCredentials reads a Secret's data. Its errors never quote a value, which could be a misplaced password.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	// An editor may add a byte order mark, and people add quotes.
	raw := func(key string) string { return strings.TrimPrefix(string(data[key]), "\ufeff") }
	word := func(key string) string { return strings.Trim(strings.TrimSpace(raw(key)), `"'`) }
	c := Credentials{
		Username: strings.TrimSpace(raw("username")),
		// Spaces can be part of a password; a line ending cannot.
		password: strings.TrimRight(raw("password"), "\r\n"),
		ca:       strings.TrimSpace(raw("ca.crt")),
	}
	required := []struct{ key, value string }{{"server", word("server")}, {"username", c.Username}, {"password", c.password}}
	for _, entry := range required {
		if entry.value == "" {
			return Credentials{}, fmt.Errorf("key %q is missing or empty; add it", entry.key)
		}
	}
	var serverErr, insecureErr, thumbprintErr, caErr error
	c.Server, serverErr = parseServer(word("server"))
	c.insecure, insecureErr = parseInsecure(word("insecure"))
	c.thumbprint, thumbprintErr = parseThumbprint(word("thumbprint"))
	if c.ca != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(c.ca)) {
		caErr = errors.New(`key "ca.crt" holds no PEM certificate; paste it from -----BEGIN CERTIFICATE----- on`)
	}
	return c, errors.Join(serverErr, insecureErr, thumbprintErr, caErr)
}

// parseServer reduces any way to write an address to the form of Credentials.Server.
func parseServer(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New(`key "server" contains a user name; keep only the address there`)
	}
	text = strings.ToLower(text)
	// vCenter answers plain HTTP with a redirect, so the password only ever goes over TLS.
	text, plainHTTP := strings.CutPrefix(text, "http://")
	text = strings.TrimPrefix(text, "https://")
	text = strings.TrimPrefix(text, "//")
	if isIPv6(text) {
		text = "[" + text + "]"
	}
	u, err := url.Parse("https://" + text)
	if err != nil || u.Hostname() == "" || strings.Contains(text, "://") {
		return "", errors.New(`key "server" is not an address; write it like vcenter.example.com or vcenter.example.com:8443`)
	}
	port := u.Port()
	if port == "" || (plainHTTP && port == "80") {
		port = "443"
	}
	host := strings.TrimSuffix(u.Hostname(), ".")
	return strings.TrimSuffix(net.JoinHostPort(host, port), ":443"), nil
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6()
}

func parseInsecure(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "", "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New(`key "insecure" is neither true nor false; correct or remove it`)
}
