// Package digest makes the short hashes that Poolforge stores. They must never change.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
)

// Short is a digest of text in 16 hexadecimal digits.
func Short(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
