package vsphere

import (
	"bytes"
	"crypto/sha1" // vCenter still shows SHA-1 thumbprints.
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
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
	raw := func(key string) string { return strings.TrimPrefix(string(data[key]), "\ufeff") }
	word := func(key string) string { return strings.Trim(strings.TrimSpace(raw(key)), `"'`) }
	c := Credentials{
		Username: strings.TrimSpace(raw("username")),
		// Spaces can be part of a password; a line ending cannot.
		password: strings.TrimRight(raw("password"), "\r\n"),
		ca:       strings.TrimSpace(raw("ca.crt")),
	}
	for _, entry := range [][2]string{{"server", word("server")}, {"username", c.Username}, {"password", c.password}} {
		if entry[1] == "" {
			return Credentials{}, fmt.Errorf("key %q is missing or empty; add it", entry[0])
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

func parseServer(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", errors.New(`key "server" contains a user name; keep only the address there`)
	}
	text = strings.ToLower(text)
	// vCenter answers plain HTTP with a redirect, so the password only ever goes over TLS.
	text, plain := strings.CutPrefix(text, "http://")
	text = strings.TrimPrefix(strings.TrimPrefix(text, "https://"), "//")
	if addr, err := netip.ParseAddr(text); err == nil && addr.Is6() {
		text = "[" + text + "]"
	}
	u, err := url.Parse("https://" + text)
	if err != nil || u.Hostname() == "" || strings.Contains(text, "://") {
		return "", errors.New(`key "server" is not an address; write it like vcenter.example.com or vcenter.example.com:8443`)
	}
	port := u.Port()
	if port == "" || (plain && port == "80") {
		port = "443"
	}
	return strings.TrimSuffix(net.JoinHostPort(strings.TrimSuffix(u.Hostname(), "."), port), ":443"), nil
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

func parseThumbprint(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	// openssl prints "sha256 Fingerprint=AB:CD:…".
	text = strings.ToLower(text[strings.LastIndex(text, "=")+1:])
	sum, err := hex.DecodeString(strings.NewReplacer("sha256:", "", "sha1:", "", ":", "", " ", "", "-", "").Replace(text))
	if err != nil || (len(sum) != sha1.Size && len(sum) != sha256.Size) {
		return "", errors.New(`key "thumbprint" is not a SHA-1 or SHA-256 fingerprint; write it like AB:CD:…`)
	}
	return string(sum), nil
}

var errThumbprint = errors.New("the certificate does not have the Secret's thumbprint")

// tlsConfig treats a thumbprint as a pin. govmomi would consult it only after the CA check had failed.
func (c Credentials) tlsConfig() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.insecure || c.thumbprint != ""} // Asked for, or pinned below.
	if c.ca != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(c.ca))
	}
	if pin := []byte(c.thumbprint); len(pin) > 0 {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0].Raw
			short, long := sha1.Sum(leaf), sha256.Sum256(leaf)
			if bytes.Equal(pin, short[:]) || bytes.Equal(pin, long[:]) {
				return nil
			}
			return errThumbprint
		}
	}
	return config
}
