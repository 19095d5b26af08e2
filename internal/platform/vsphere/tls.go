package vsphere

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"strings"
)

var errThumbprint = errors.New("the certificate does not have the Secret's thumbprint")

// thumbprintPunctuation removes what tools print around a fingerprint's digits.
var thumbprintPunctuation = strings.NewReplacer("sha256:", "", "sha1:", "", ":", "", " ", "", "-", "")

// parseThumbprint returns the bytes of a fingerprint.
func parseThumbprint(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	// openssl prints "sha256 Fingerprint=AB:CD:…".
	afterLabel := text[strings.LastIndex(text, "=")+1:]
	digits := thumbprintPunctuation.Replace(strings.ToLower(afterLabel))
	sum, err := hex.DecodeString(digits)
	if err != nil || (len(sum) != sha1.Size && len(sum) != sha256.Size) {
		return "", errors.New(`key "thumbprint" is not a SHA-1 or SHA-256 fingerprint; write it like AB:CD:…`)
	}
	return string(sum), nil
}

// tlsConfig treats a thumbprint as a pin. govmomi would consult it only after the CA check had failed.
func (c Credentials) tlsConfig() *tls.Config {
	pinned := c.thumbprint != ""
	// A pin takes the place of the usual check of the certificate.
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: c.insecure || pinned}
	if c.ca != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(c.ca))
	}
	if pinned {
		config.VerifyConnection = c.verifyThumbprint
	}
	return config
}

// verifyThumbprint also accepts SHA-1, because vCenter still shows thumbprints in that form.
func (c Credentials) verifyThumbprint(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0].Raw
	sha1Sum := sha1.Sum(leaf)
	sha256Sum := sha256.Sum256(leaf)
	if c.thumbprint == string(sha1Sum[:]) || c.thumbprint == string(sha256Sum[:]) {
		return nil
	}
	return errThumbprint
}
