package operations

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

// unpack returns a bundle's files by their paths. It decodes the histories, whose JSON hides the payloads in base64.
func unpack(t *testing.T, file string) map[string]string {
	t.Helper()
	zip, err := gzip.NewReader(strings.NewReader(read(t, file)))
	require.NoError(t, err)
	files := map[string]string{}
	for archive := tar.NewReader(zip); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		_, name, _ := strings.Cut(header.Name, "/")
		var content []byte
		if strings.HasPrefix(name, "histories/") {
			content, err = decodeHistory(archive)
		} else {
			content, err = io.ReadAll(archive)
		}
		require.NoError(t, err, name)
		files[name] = string(content)
	}
}

func decodeHistory(file io.Reader) ([]byte, error) {
	history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
	if err != nil {
		return nil, err
	}
	return history.Marshal()
}

func TestBundleHoldsACaseAndNoSecret(t *testing.T) {
	const setting = "a-secret-setting"
	r := rig.New(t, sandbox.ClusterOptions{SeparateAgentNamespace: true})
	r.Start()
	r.Apply(func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.Template.ExtraConfig = map[string]string{"guestinfo.key": setting}
	})
	r.ScaleTo(1)
	vm := memberIn(r, v1alpha1.PhaseBound).Name
	proxy, err := r.Hub.Temporal.StartProxy()
	r.Must(err)
	t.Cleanup(proxy.Close)
	sh := shellOn(t, r.Hub).with("TEMPORAL_ADDRESS=" + proxy.Address)

	var file string
	var files map[string]string
	r.Until("Temporal lists the closed run", func() bool {
		file = filepath.Join(t.TempDir(), "case.tar.gz")
		assert.Equal(t, file+"\n", sh.poolforge(0, "bundle", "workers", "-n", r.Namespace, "--file", file).stdout)
		files = unpack(t, file)
		return strings.Contains(files["index.yaml"], "/"+vm+"/provision, Completed")
	})

	assert.Empty(t, proxy.Denied())
	info, err := os.Stat(file)
	r.Must(err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	for _, name := range []string{
		r.Namespace + "/vsphereagentpools", r.Namespace + "/vsphereagents", r.Namespace + "/hostedclusters", r.Namespace + "/nodepools",
		r.Namespace + "/events", r.AgentNamespace + "/infraenvs", r.AgentNamespace + "/agents",
		r.ControlPlaneNamespace + "/machines", r.ControlPlaneNamespace + "/agentmachines",
	} {
		assert.NotEmpty(t, files["resources/"+name+".yaml"], name)
	}
	assert.Contains(t, files["stories/"+r.Namespace+"/"+vm+".txt"], "took the Agent")
	assert.Regexp(t, `(?s)apiServer: v1.*name: machines.cluster.x-k8s.io.*temporal: 1`, files["versions.yaml"])
	_, password := r.VCenter.Credentials()
	for name, content := range files {
		for _, secret := range []string{password, r.Image.Token(), setting} {
			assert.NotContains(t, content, secret, name)
		}
	}
	assert.Contains(t, sh.poolforge(2, "bundle", "-n", r.Namespace, "--file", file).stderr, "exists")

	proxy.Interrupt()
	file = filepath.Join(t.TempDir(), "case.tar.gz")
	sh.poolforge(3, "bundle", "absent", "-n", r.Namespace, "--file", file)
	assert.Contains(t, sh.poolforge(0, "bundle", "-n", r.Namespace, "--file", file).stderr, "not collected: Temporal's histories")
	assert.Contains(t, unpack(t, file)["index.yaml"], "Temporal's histories")
}
