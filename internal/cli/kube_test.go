package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loaded parses the flags and reads a kubeconfig with that text. It connects to nothing.
func loaded(t *testing.T, kubeconfig string, args ...string) (*hubAccess, error) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(kubeconfig), 0o600))
	t.Setenv("KUBECONFIG", path)
	access := &hubAccess{}
	cmd := &cobra.Command{}
	access.bind(cmd)
	require.NoError(t, cmd.ParseFlags(args))
	return access, access.loadKubeconfig()
}

const twoContexts = `
clusters: [{name: a, cluster: {server: "https://a.test"}}, {name: b, cluster: {server: "https://b.test"}}]
contexts: [{name: a, context: {cluster: a, namespace: first}}, {name: b, context: {cluster: b}}]
`

func TestFlagsOverrideTheKubeconfig(t *testing.T) {
	access, err := loaded(t, twoContexts+"current-context: a")
	require.NoError(t, err)
	assert.Equal(t, "https://a.test", access.config.Host)
	assert.Equal(t, "first", access.namespace)
	assert.Equal(t, 30*time.Second, access.config.Timeout)

	access, err = loaded(t, twoContexts+"current-context: a", "--context", "b", "-n", "second", "--request-timeout", "1s")
	require.NoError(t, err)
	assert.Equal(t, "https://b.test", access.config.Host)
	assert.Equal(t, "second", access.namespace)
	assert.Equal(t, time.Second, access.config.Timeout)
}

func TestNoClusterIsAMistakeAndNotLocalhost(t *testing.T) {
	for _, kubeconfig := range []string{"", twoContexts} {
		_, err := loaded(t, kubeconfig)
		assert.ErrorIs(t, err, errNoCluster)
	}
}
