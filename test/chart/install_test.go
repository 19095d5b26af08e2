package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAPIServerAcceptsVariants(t *testing.T) {
	leaseNamespace := "--set=starter.leaderElectionNamespace=" + restrictedNamespace(t)
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) {
			namespace := restrictedNamespace(t)
			// The longest name that Helm allows.
			release := strings.Repeat("r", 53)
			m := parse(t, run(t, "helm", "template", release, chartDir, "-n", namespace, values(variant), leaseNamespace))
			for key, object := range m {
				require.NoError(t, cluster.Create(t.Context(), object.DeepCopy(), client.DryRunAll, client.FieldValidation("Strict")), key)
			}
			// Pod Security only warns about a Deployment; it refuses a Pod.
			for _, deployment := range all[appsv1.Deployment](t, m, "Deployment") {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: deployment.Name}, Spec: deployment.Spec.Template.Spec}
				unconfined := pod.DeepCopy()
				unconfined.Spec.SecurityContext = nil
				require.NoError(t, cluster.Create(t.Context(), pod, client.DryRunAll))
				require.ErrorContains(t, cluster.Create(t.Context(), unconfined, client.DryRunAll), "violates PodSecurity")
			}
		})
	}
}

func TestMovingOffTheBundledServer(t *testing.T) {
	namespace, m := install(t)
	require.Equal(t, "poolforge-temporal."+namespace+".svc:7233", env(t, m, "worker")["TEMPORAL_ADDRESS"])

	run(t, "helm", "upgrade", "poolforge", chartDir, "-n", namespace, "--reuse-values", "--set=temporal.address=temporal.example.com:7233")
	left := run(t, "kubectl", "get", "deployments,services,networkpolicies", "-n", namespace, "-o=name")
	require.ElementsMatch(t, []string{"deployment.apps/poolforge-starter", "deployment.apps/poolforge-worker", "service/poolforge-metrics"}, strings.Fields(left))
}

func TestUpgradeSaysWhenTheOpenStackCRDsAreMissing(t *testing.T) {
	const advice = "poolforge crds | kubectl apply"
	namespace, _ := install(t)
	upgrade := func() string { return run(t, "helm", "upgrade", "poolforge", chartDir, "-n", namespace) }
	require.NotContains(t, upgrade(), advice)

	// The next install brings them back.
	run(t, "kubectl", "delete", "crd", "openstackagentpools.agent-forge.containeroo.ch", "openstackagents.agent-forge.containeroo.ch")
	require.Eventually(t, func() bool {
		served, err := try("kubectl", "get", "--raw=/apis/agent-forge.containeroo.ch/v1alpha1")
		return err == nil && !strings.Contains(served, "OpenStack")
	}, patience, tick)
	require.Contains(t, upgrade(), advice)
}

func TestInstallManifestApplies(t *testing.T) {
	const file = repo + "/deploy/install.yaml"
	// The Namespace stays, since no controller is there to empty it, and so do the CRDs that other tests use.
	t.Cleanup(func() {
		run(t, "kubectl", "delete", "-f", file, "-l", "app.kubernetes.io/name=poolforge", "--wait=false")
	})
	applied := run(t, "kubectl", "apply", "--server-side", "--force-conflicts", "--warnings-as-errors", "-f", file)
	require.Contains(t, applied, "namespace/poolforge-system")
	require.Equal(t, 5, strings.Count(applied, "customresourcedefinition"))
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	crds := func(dir string) map[string]string {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		files := map[string]string{}
		for _, entry := range entries {
			files[entry.Name()] = read(t, filepath.Join(dir, entry.Name()))
		}
		return files
	}
	require.Equal(t, crds(repo+"/deploy/crds"), crds(chartDir+"/crds"), "run `make manifests`")
	// Objects are compared, because releases of Helm lay out the text differently.
	require.Equal(t, parse(t, run(t, repo+"/hack/dist/install-manifest.sh")), parse(t, read(t, repo+"/deploy/install.yaml")), "run `make manifests`")
}
