package operations

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/object"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func TestInitWithFlagsWritesAPoolThatPassesCheck(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{SeparateAgentNamespace: true})
	const odd = `yes: "a" #1 [*] Zürich`
	group, err := r.VCenter.Finder.Network(t.Context(), vcenter.PortGroupA)
	r.Must(err)
	renaming, err := object.NewCommon(r.VCenter.Admin.Client, group.Reference()).Rename(t.Context(), odd)
	r.Must(err)
	r.Must(renaming.Wait(t.Context()))
	sh := shellOn(t, r.Hub)
	// An account that may only read shows that the hub is not changed.
	sh.run(0, "kubectl", "create", "clusterrole", r.Namespace, "--verb=get,list", "--resource=secrets,nodepools,hostedclusters,infraenvs,vsphereagentpools")
	sh.run(0, "kubectl", "create", "clusterrolebinding", r.Namespace, "--clusterrole", r.Namespace, "--user", r.Namespace)
	config, err := clientcmd.LoadFromFile(r.Hub.Kubeconfig)
	r.Must(err)
	config.AuthInfos[config.CurrentContext].Impersonate = r.Namespace
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	r.Must(clientcmd.WriteToFile(*config, kubeconfig))
	reader := sh.with("KUBECONFIG=" + kubeconfig)
	args := []string{"init", "-n", r.Namespace, "--resource-pool", vcenter.ClusterB, "--datastore", vcenter.DatastoreCluster}

	open := reader.poolforge(2, args...)
	assert.Empty(t, open.stdout)
	assert.Contains(t, open.stderr, "--network 'VM Network'")
	assert.Contains(t, open.stderr, "--network '"+odd+"'")

	args = append(args, "--network", odd, "--cpus", "8")
	written := reader.poolforge(0, args...)
	assert.Contains(t, written.stderr, "warning: ImageServiceUntrusted")
	var pool v1alpha1.VsphereAgentPool
	r.Must(yaml.UnmarshalStrict([]byte(written.stdout), &pool))
	want := r.NewPool().Spec.VSphere
	want.ResourcePool = vcenter.ResourcePoolB
	want.Network = odd
	assert.Equal(t, want, pool.Spec.VSphere)
	assert.Equal(t, v1alpha1.TemplateSpec{NumCPUs: 8, MemoryMiB: 16384, DiskGiB: 100}, pool.Spec.Template)
	sh.piping(written.stdout).poolforge(0, "check", "--strict", "-f", "-", "--iso-ca-file", r.Hub.ImageCAFile)

	assert.Contains(t, sh.poolforge(2, append(args, "--flavor", "large")...).stderr, "different platforms")
	assert.Contains(t, sh.poolforge(2, append(args, "--disk-gib", "50")...).stderr, "at least 94")
	refused := sh.poolforge(1, append(args, "--folder", "a/../b")...)
	assert.Contains(t, refused.stderr, "failed: InvalidFolder")
	assert.Empty(t, refused.stdout)
	refused = sh.poolforge(1, append(args, "--allowed-vcenters", r.VCenter.Server, "--allowed-image-hosts", "*.example.com")...)
	assert.Regexp(t, "failed: EndpointNotAllowed.*allowed.imageHosts", refused.stderr)
	assert.Empty(t, refused.stdout)
	calls := len(r.VCenter.Calls())
	assert.Contains(t, sh.poolforge(1, append(args, "--allowed-vcenters", "vcenter.example.com")...).stderr, "allowed.vcenters")
	assert.Len(t, r.VCenter.Calls(), calls)
	assert.Empty(t, r.VCenter.Operations())
	sessions, _ := r.VCenter.OpenSessions()
	assert.Zero(t, sessions)

	username, _ := r.VCenter.Credentials()
	r.VCenter.SetCredentials(username, "changed")
	assert.Contains(t, sh.poolforge(1, args...).stderr, "refused the login")
	assert.Equal(t, 1, r.VCenter.FailedLogins())
}

// terminal is a command whose standard input and error are a terminal, as with `> pool.yaml`.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	keys   *os.File
	screen *bufio.Reader
	stdout bytes.Buffer
}

func atTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	term := &terminal{t: t, cmd: cmd}
	cmd.Stdin = nil
	cmd.Stdout = &term.stdout
	var err error
	term.keys, err = pty.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(func() { _ = term.keys.Close() })
	term.screen = bufio.NewReader(term.keys)
	return term
}

// await returns what appears up to a text.
func (term *terminal) await(text string) (shown string) {
	term.t.Helper()
	for !strings.HasSuffix(shown, text) {
		more, err := term.screen.ReadString(text[len(text)-1])
		shown += more
		require.NoError(term.t, err, "waiting for %q after:\n%s", text, shown)
	}
	return shown
}

// answer waits for a prompt, types, and returns the question.
func (term *terminal) answer(keys string) string {
	term.t.Helper()
	question := term.await("or a name: ")
	_, err := term.keys.WriteString(keys)
	require.NoError(term.t, err)
	return question
}

func TestInitAsksOnlyWhatIsAmbiguous(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub)
	args := []string{"init", "-n", r.Namespace, "--iso-ca-file", r.Hub.ImageCAFile}

	term := atTerminal(t, sh.command("poolforge", args...))
	assert.Regexp(t, `^\s*Which resource pool\?\s+1\) DC0_C0/Resources.*\s+2\) DC0_C1/Resources`, term.answer("3\n"))
	assert.NotContains(t, term.answer("2\n"), "Which")
	assert.Contains(t, term.answer("LocalDS_1\n"), "Which datastore or datastore cluster?")
	assert.Contains(t, term.answer(" vm network \n"), "Which network?")
	term.await("add: --resource-pool DC0_C1/Resources --datastore LocalDS_1 --network 'VM Network'")
	r.Must(term.cmd.Wait())
	byFlags := sh.poolforge(0, append(args, "--resource-pool", "DC0_C1/Resources", "--datastore", "LocalDS_1", "--network", "VM Network")...)
	assert.Equal(t, byFlags.stdout, term.stdout.String())
	assert.Empty(t, byFlags.stderr)
	sh.piping(term.stdout.String()).poolforge(0, "check", "--strict", "-f", "-", "--iso-ca-file", r.Hub.ImageCAFile)

	const ctrlC, ctrlD = "\x03", "\x04"
	for key, ending := range map[string]string{ctrlC: "interrupted", ctrlD: "pass one of:"} {
		term := atTerminal(t, sh.command("poolforge", args...))
		term.answer(key)
		term.await(ending)
		assert.Error(t, term.cmd.Wait())
		assert.Empty(t, term.stdout.String())
	}
}

func TestTheBinaryIsAKubectlPlugin(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	binary, err := sandbox.Binary()
	r.Must(err)
	dir := t.TempDir()
	r.Must(os.Symlink(binary, filepath.Join(dir, "kubectl-poolforge")))
	r.Must(os.Symlink(binary, filepath.Join(dir, "kubectl_complete-poolforge")))
	sh := shellOn(t, r.Hub).with("PATH=" + dir)
	plugin := func(code int, args ...string) result {
		return sh.run(code, "kubectl", append([]string{"poolforge"}, args...)...)
	}

	for _, command := range []string{"init", "check", "verify", "status", "bundle", "crds"} {
		help := plugin(0, command, "--help").stdout
		assert.Contains(t, help, "Usage:\n  kubectl poolforge "+command)
		assert.Equal(t, strings.Count(help, "poolforge "+command), strings.Count(help, "kubectl poolforge "+command), help)
	}
	assert.Contains(t, plugin(2, "status", "--nope").stderr, "See 'kubectl poolforge status --help'")
	assert.Contains(t, plugin(3, "release", "nope", "-n", r.Namespace).stderr, "`kubectl poolforge status -A`")
	assert.NotContains(t, sh.poolforge(0, "init", "--help").stdout, "kubectl poolforge")

	assert.Regexp(t, `^init\t`, sh.run(0, "kubectl", "__complete", "poolforge", "ini").stdout)
	assert.Regexp(t, `^workers\n`, sh.run(0, "kubectl", "__complete", "poolforge", "init", "-n", r.Namespace, "").stdout)
}
