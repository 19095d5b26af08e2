package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/internal/hub"
)

func TestTheCleanUpCommandKeepsTheAllowLists(t *testing.T) {
	v := &verifier{}
	cmd := &cobra.Command{}
	v.bind(cmd)
	pool := hub.PoolKey{Kind: hub.VSphere, NamespacedName: types.NamespacedName{Namespace: "clusters", Name: "workers"}}
	assert.NotContains(t, v.cleanupCommand(pool, nil), "--allowed")

	require.NoError(t, cmd.ParseFlags([]string{
		"--allowed-vcenters=a.example.com", "--allowed-vcenters=b.example.com:8443", "--allowed-clouds=192.0.2.0/24", "--allowed-image-hosts=*.example.com",
	}))
	assert.Contains(t, v.cleanupCommand(pool, nil), " --allowed-vcenters=a.example.com,b.example.com:8443 --allowed-clouds=192.0.2.0/24 "+
		"'--allowed-image-hosts=*.example.com' --cleanup")
}
