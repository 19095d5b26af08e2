package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

func TestVolumesBudgetsAndSpread(t *testing.T) {
	m := render(t, values("shared-hub"))
	worker, starter := pod(t, m, "worker"), pod(t, m, "starter")

	require.Contains(t, worker.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "audit", MountPath: "/etc/audit", ReadOnly: true})
	require.Equal(t, "audit", worker.Spec.Volumes[len(worker.Spec.Volumes)-1].ConfigMap.Name)

	spread := worker.Spec.TopologySpreadConstraints
	require.Len(t, spread, 2)
	require.Equal(t, worker.Labels, spread[0].LabelSelector.MatchLabels)
	require.Equal(t, map[string]string{"team": "platform"}, spread[1].LabelSelector.MatchLabels)
	require.Empty(t, starter.Spec.TopologySpreadConstraints)

	budget := get[policyv1.PodDisruptionBudget](t, m, "PodDisruptionBudget/poolforge-starter").Spec
	require.Equal(t, new(intstr.FromString("50%")), budget.MinAvailable)
	require.Nil(t, budget.MaxUnavailable)
	budget = get[policyv1.PodDisruptionBudget](t, m, "PodDisruptionBudget/poolforge-worker").Spec
	require.Equal(t, new(intstr.FromInt32(0)), budget.MaxUnavailable)
	require.NotContains(t, render(t, "--set=worker.podDisruptionBudget.enabled=false"), "PodDisruptionBudget/poolforge-worker")
}

func TestTheAllowListsReachTheWorker(t *testing.T) {
	require.Subset(t, pod(t, render(t, values("shared-hub")), "worker").Spec.Containers[0].Args, []string{
		"--allowed-vcenters=https://vc2.example.com/sdk", "--allowed-clouds=*.cloud.example.com", "--allowed-image-hosts=[2001:db8::1]:8443",
	})
	require.NotContains(t, strings.Join(pod(t, render(t), "worker").Spec.Containers[0].Args, " "), "--allowed-")
}

func TestValuesThatContradictEachOtherAreRefused(t *testing.T) {
	for setting, says := range map[string]string{
		"rbac.namespaced=true":      "needs watchNamespaces",
		"rbac.secretNamespaces={a}": "needs rbac.namespaced",
		"worker.podDisruptionBudget.minAvailable=1,worker.podDisruptionBudget.maxUnavailable=1": "not both",
	} {
		_, err := try("helm", "template", chartDir, "--set", setting)
		require.ErrorContains(t, err, says)
	}
}

func TestAnExternalTemporalWithoutTLSIsWarnedOf(t *testing.T) {
	const external = "temporal.address=temporal.example.com:7233"
	for setting, warnings := range map[string]int{
		// One is in the notes, and one in each Deployment.
		external:                                 3,
		external + ",temporal.tls.enabled=true":  0,
		external + ",temporal.apiKey.secret=key": 0,
		"temporal.address=":                      0,
	} {
		printed := run(t, "helm", "install", "poolforge", chartDir, "--dry-run=client", "--set", setting)
		require.Equal(t, warnings, strings.Count(printed, "is used without TLS"), setting)
	}
}

// `helm upgrade --reuse-values` takes the installed release's defaults in place of the chart's.
func TestValuesOfAnEarlierReleaseGiveTheSameObjects(t *testing.T) {
	var earlier map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(read(t, chartDir+"/values.yaml")), &earlier))
	for _, added := range []string{"rbac", "quotas", "allowed"} {
		delete(earlier, added)
	}
	delete(earlier["metrics"].(map[string]any), "clusterRoles")
	for _, component := range components {
		for _, added := range []string{"extraVolumes", "extraVolumeMounts", "podDisruptionBudget", "topologySpreadConstraints"} {
			delete(earlier[component].(map[string]any), added)
		}
	}
	text, err := yaml.Marshal(earlier)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(chartDir)))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "values.yaml"), text, 0o600))

	require.Equal(t, render(t), parse(t, run(t, "helm", "template", "poolforge", dir, "-n", "system")))
}
