package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// tinyRelease stands a program without imports in for the product, whose static build takes minutes.
func tinyRelease(t *testing.T) release {
	t.Helper()
	source := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(source, "cmd/poolforge"), 0o755))
	require.NoError(t, os.MkdirAll(filepath.Join(source, "deploy/chart"), 0o755))
	for name, content := range map[string]string{
		"go.mod":                   "module tiny\n",
		"deploy/chart/values.yaml": "temporal: {bundled: {image: registry.example.com/temporal:1.0}}\n",
		"LICENSE":                  "terms\n",
		"cmd/poolforge/main.go":    "package main\nvar version string\nfunc main() { println(version) }\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(source, name), []byte(content), 0o644))
	}
	return release{version: "v1.2.3", source: source, out: t.TempDir()}
}

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestBuild(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("runs a Linux binary")
	}
	host := []string{"linux/" + runtime.GOARCH}
	stem := "poolforge_v1.2.3_linux_" + runtime.GOARCH
	r := tinyRelease(t)
	require.NoError(t, r.build(t.Context(), host))

	require.Equal(t, "images.txt: OK\n"+stem+".tar.gz: OK\n"+stem+".cdx.json: OK\n"+stem+".image.tar: OK\n",
		output(t, r.out, "sha256sum", "--check", "checksums.txt"))
	require.Equal(t, "localhost/poolforge:v1.2.3\nregistry.example.com/temporal:1.0\n", output(t, r.out, "cat", "images.txt"))
	require.Equal(t, "poolforge\nLICENSE\n", output(t, r.out, "tar", "-xvzf", stem+".tar.gz"))
	require.Equal(t, "v1.2.3\n", output(t, r.out, "./poolforge"))
	require.ErrorContains(t, verifyImage(t.Context(), filepath.Join(r.out, stem+".image.tar"), "v9"), "not v9")

	again := tinyRelease(t)
	require.NoError(t, again.build(t.Context(), host))
	require.Equal(t, output(t, r.out, "cat", "checksums.txt"), output(t, again.out, "cat", "checksums.txt"), "not reproducible")
}

func TestBuildRefusesBadInput(t *testing.T) {
	r := tinyRelease(t)
	require.ErrorContains(t, r.build(t.Context(), nil), "at least one platform")
	require.ErrorContains(t, r.build(t.Context(), []string{"amd64"}), "linux/ARCH")
	for _, r.version = range []string{"", "v1+meta", "release/v1"} {
		require.ErrorContains(t, r.build(t.Context(), []string{"linux/amd64"}), "cannot be an image tag")
	}
}
