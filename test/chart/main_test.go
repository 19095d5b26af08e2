// Package chart tests what is under deploy, with helm and a real API server.
package chart

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	repo     = "../.."
	chartDir = repo + "/deploy/chart"

	patience = 30 * time.Second
	tick     = 50 * time.Millisecond
)

// cluster is the API server that all tests share. It runs no controller, so no pod starts.
var cluster client.Client

func TestMain(m *testing.M) {
	if err := runWithCluster(m); err != nil {
		log.Fatal(err)
	}
}

func runWithCluster(m *testing.M) (err error) {
	tools, err := filepath.Abs(repo + "/.tools/bin")
	if err != nil {
		return err
	}
	env := &envtest.Environment{
		BinaryAssetsDirectory: tools,
		CRDDirectoryPaths:     []string{"testdata/crds"},
		ErrorIfCRDPathMissing: true,
		UseExistingCluster:    new(false),
	}
	config, err := env.Start()
	if err != nil {
		return fmt.Errorf("start the API server (did you run `make tools`?): %w", err)
	}
	defer func() { err = errors.Join(err, env.Stop()) }()
	cluster, err = client.New(config, client.Options{})
	if err != nil {
		return err
	}

	home, err := os.MkdirTemp("", "poolforge-chart")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	kubeconfig := filepath.Join(home, "kubeconfig")
	if err := errors.Join(
		os.WriteFile(kubeconfig, env.KubeConfig, 0o600),
		os.Setenv("KUBECONFIG", kubeconfig),
		os.Setenv("KUBECACHEDIR", home),
		os.Setenv("PATH", tools+string(os.PathListSeparator)+os.Getenv("PATH")),
	); err != nil {
		return err
	}
	m.Run()
	return nil
}

// try returns a program's standard output. Its error carries the standard error.
func try(program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	stdout, err := try(program, args...)
	require.NoError(t, err)
	return stdout
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// restrictedNamespace creates a namespace that enforces Pod Security `restricted`.
func restrictedNamespace(t *testing.T) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "chart-",
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	require.NoError(t, cluster.Create(t.Context(), namespace))
	return namespace.Name
}

// install makes a release "poolforge" for the length of the test, and returns its namespace and objects.
func install(t *testing.T, args ...string) (string, manifest) {
	t.Helper()
	namespace := restrictedNamespace(t)
	t.Cleanup(func() { run(t, "helm", "uninstall", "poolforge", "-n", namespace, "--ignore-not-found") })
	run(t, "helm", append([]string{"install", "poolforge", chartDir, "-n", namespace}, args...)...)
	return namespace, parse(t, run(t, "helm", "get", "manifest", "poolforge", "-n", namespace))
}
