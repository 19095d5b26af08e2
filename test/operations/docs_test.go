package operations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/vsphere"
)

func TestDocsListThePrivilegesThatCheckAsksFor(t *testing.T) {
	var want, listed []string
	for _, p := range vsphere.Privileges() {
		needed := "always"
		if p.Feature != vsphere.Always {
			needed = "`" + string(p.Feature) + "`"
		}
		want = append(want, fmt.Sprintf("| `%s` | %s | %s | %s |\n", p.ID, p.On, needed, p.Purpose))
	}
	for line := range strings.Lines(read(t, repo+"/docs/privileges.md")) {
		if strings.HasPrefix(line, "| `") {
			listed = append(listed, line)
		}
	}
	require.Equal(t, want, listed)
}
