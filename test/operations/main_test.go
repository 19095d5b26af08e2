// Package operations tests what a platform engineer does: the commands, the takeover, and watching it run.
package operations

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

const repo = "../.."

func TestMain(m *testing.M) {
	rig.Main(m, sandbox.HubOptions{Temporal: rig.LeanTemporal()})
}

// shell runs programs with no settings but the sandbox's.
type shell struct {
	t     *testing.T
	env   []string
	stdin string
}

type result struct {
	code           int
	stdout, stderr string
}

func shellOn(t *testing.T, hub *sandbox.Hub) shell {
	return shell{t: t, env: []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + hub.Kubeconfig, "TEMPORAL_CONFIG_FILE=" + os.DevNull}}
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) piping(text string) shell {
	s.stdin = text
	return s
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	path, err := sandbox.Binary()
	if program != "poolforge" {
		path, err = sandbox.Tool(program)
	}
	require.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), rig.Patience)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Stdin = s.env, strings.NewReader(s.stdin)
	return cmd
}

// run requires an exit code.
func (s shell) run(code int, program string, args ...string) result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	out := result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	require.Equal(s.t, code, out.code, "%s %v: %v\n%s%s", program, args, err, out.stdout, out.stderr)
	return out
}

func (s shell) poolforge(code int, args ...string) result {
	s.t.Helper()
	return s.run(code, "poolforge", args...)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func write(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// bareHub has neither Poolforge's CRDs nor a Temporal server.
func bareHub(t *testing.T) *sandbox.Hub {
	t.Helper()
	hub, err := rig.StartHub(t.Context(), sandbox.HubOptions{NoProductCRDs: true, NoTemporal: true})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	return hub
}

// applyCRDs runs the command that the docs give.
func applyCRDs(sh shell) {
	sh.t.Helper()
	sh.piping(sh.poolforge(0, "crds").stdout).run(0, "kubectl", "apply", "--server-side", "--force-conflicts", "-f", "-")
	awaitCRDs(sh)
}

func awaitCRDs(sh shell) {
	sh.t.Helper()
	require.NoError(sh.t, sandbox.Eventually(sh.t.Context(), rig.Patience, func() error { return sh.command("poolforge", "status", "-A").Run() }))
}
