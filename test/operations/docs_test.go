package operations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

func TestDocsListThePrivilegesThatCheckAsksFor(t *testing.T) {
	var want, listed []string
	for _, p := range vsphere.Privileges() {
		want = append(want, fmt.Sprintf("| `%s` | %s | %s | %s |\n", p.ID, p.On, p.Feature, p.Purpose))
	}
	for line := range strings.Lines(read(t, repo+"/docs/privileges.md")) {
		if strings.HasPrefix(line, "| `") {
			listed = append(listed, line)
		}
	}
	require.Equal(t, want, listed)
}
