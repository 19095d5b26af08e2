package iso

import (
	"net/url"
	"path"
	"strings"

	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/problem"
)

const redacted = "REDACTED"

// HashURL identifies a download URL without giving it away.
func HashURL(address string) string {
	return digest.Short(strings.TrimSpace(address))
}

// Redact keeps of a download URL only what is known not to be its credential.
func Redact(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" {
		return redacted
	}
	kept := []string{redacted}
	// The image service's form is /<by…>/<credential>/<version>/<arch>/<file>.
	parts := strings.Split(strings.TrimPrefix(u.Path, "/"), "/")
	if len(parts) == 5 && strings.HasPrefix(parts[0], "by") {
		parts[1] = redacted
		kept = parts
	}
	return u.Scheme + "://" + u.Host + "/" + strings.Join(kept, "/")
}

// Directory is where a pool's ISOs go on the datastore. It is never the root, where vSAN refuses files.
func Directory(prefix, namespace, pool string) (string, error) {
	if prefix == "" {
		return path.Join("agent-forge", namespace, pool), nil
	}
	slashed := strings.ReplaceAll(prefix, `\`, "/")
	dir := strings.Trim(path.Clean("/"+slashed), "/")
	// The datastore's HTTP interface decodes escapes, and reads brackets as a datastore's name.
	if dir == "" || strings.Contains(slashed, "..") || strings.ContainsAny(dir, "[]%") {
		return "", problem.Config("InvalidPathPrefix",
			`spec.iso.pathPrefix: %q must be a directory below the datastore's root, without "..", "%%" or brackets`, prefix)
	}
	return dir, nil
}
