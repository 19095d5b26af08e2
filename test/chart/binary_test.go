package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
)

func TestBinaryKnowsTheChartsFlags(t *testing.T) {
	binary, err := sandbox.Binary()
	require.NoError(t, err)
	for _, variant := range variants {
		m := render(t, values(variant))
		for _, component := range components {
			// Flags are parsed before help is printed, so an unknown flag or a bad value fails.
			args := append(pod(t, m, component).Spec.Containers[0].Args, "--help")
			require.Contains(t, run(t, binary, args...), "poolforge "+component+" [flags]")
		}
	}
}

// `helm upgrade --reuse-values` keeps a pinned image, and a binary exits on a flag that it lacks.
func TestDefaultValuesPassOnlyFlagsOfTheEarlierRelease(t *testing.T) {
	// These are the flags of the binary from before rbac.namespaced. A new flag does not belong here.
	shared := strings.Fields(`--kubeconfig --task-queue --system-namespace --watch-namespaces --leader-elect --leader-election-namespace
		--health-probe-bind-address --metrics-bind-address --pprof-bind-address --metrics-secure --metrics-cert-path --metrics-cert-name
		--metrics-cert-key --enable-http2 --zap-devel --zap-encoder --zap-log-level --zap-stacktrace-level --zap-time-encoding`)
	ofWorker := strings.Fields(`--disable-deletions --allow-cross-namespace-secrets --hub-id --iso-ca-file --scratch-dir
		--vsphere-concurrency --openstack-concurrency --vsphere-check-interval`)
	known := map[string][]string{"starter": shared, "worker": slices.Concat(shared, ofWorker)}

	m := render(t)
	for _, component := range components {
		flags := pod(t, m, component).Spec.Containers[0].Args[1:]
		require.NotEmpty(t, flags)
		for _, flag := range flags {
			name, _, _ := strings.Cut(flag, "=")
			require.Contains(t, known[component], name, "the %s would not start with the earlier image", component)
		}
	}
}
