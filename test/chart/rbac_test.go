package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

func TestRulesAreNarrow(t *testing.T) {
	for _, variant := range variants {
		m := render(t, values(variant))
		for _, role := range append(all[rbacv1.Role](t, m, "ClusterRole"), all[rbacv1.Role](t, m, "Role")...) {
			require.NotEmpty(t, role.Rules, role.Name)
			for _, rule := range role.Rules {
				for _, word := range slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs, rule.NonResourceURLs) {
					require.NotContains(t, word, "*", role.Name)
				}
				if slices.Contains(rule.Resources, "secrets") {
					require.Equal(t, "poolforge-worker", role.Name)
					require.Equal(t, []string{"get"}, rule.Verbs)
				}
			}
		}
	}
}

func TestRolesAreTheGeneratedOnes(t *testing.T) {
	m := render(t)
	for _, component := range components {
		generated := get[rbacv1.ClusterRole](t, parse(t, read(t, chartDir+"/rbac/"+component+".yaml")), "ClusterRole/"+component)
		require.Equal(t, generated.Rules, get[rbacv1.ClusterRole](t, m, "ClusterRole/poolforge-"+component).Rules)
	}
}

func TestRolesGrantTheSameForBothKinds(t *testing.T) {
	m := render(t)
	for _, component := range components {
		grants := map[string][]string{}
		for _, rule := range get[rbacv1.ClusterRole](t, m, "ClusterRole/poolforge-"+component).Rules {
			for _, resource := range rule.Resources {
				if platform, rest, found := strings.Cut(resource, "agent"); found {
					grants[platform] = append(grants[platform], rest+" "+strings.Join(rule.Verbs, ","))
				}
			}
		}
		require.NotEmpty(t, grants["vsphere"], component)
		require.ElementsMatch(t, grants["vsphere"], grants["openstack"], component)
	}
}

type access = authorizationv1.ResourceAttributes

// expectAccess asks the API server's authorizer, which takes a moment to see a new binding.
func expectAccess(t *testing.T, want bool, namespace, component string, to access) {
	t.Helper()
	require.Eventually(t, func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + namespace + ":poolforge-" + component,
			ResourceAttributes: &to,
		}}
		return cluster.Create(t.Context(), review) == nil && review.Status.Allowed == want
	}, patience, tick, "%s: %+v should be %t", component, to, want)
}

func TestWorkerMayReadKubeSystemThoughItWatchesOtherNamespaces(t *testing.T) {
	system, _ := install(t, "--set=watchNamespaces={clusters},quotas.enabled=false")
	kubeSystem := access{Resource: "namespaces", Verb: "get", Name: "kube-system"}
	expectAccess(t, true, system, "worker", kubeSystem)
	expectAccess(t, false, system, "worker", access{Resource: "namespaces", Verb: "list"})
	expectAccess(t, false, system, "starter", kubeSystem)
}

func TestAccess(t *testing.T) {
	leaseNamespace := restrictedNamespace(t)
	system, _ := install(t, "--set=starter.leaderElectionNamespace="+leaseNamespace)
	lease := func(verb, namespace, name string) access {
		return access{Group: "coordination.k8s.io", Resource: "leases", Verb: verb, Namespace: namespace, Name: name}
	}
	const leaderLease = "agent-forge-operator.containeroo.ch"
	expectAccess(t, true, system, "starter", lease("update", leaseNamespace, leaderLease))
	expectAccess(t, false, system, "starter", lease("update", leaseNamespace, "another"))
	expectAccess(t, true, system, "worker", lease("delete", system, "any"))
	expectAccess(t, false, system, "worker", lease("update", leaseNamespace, leaderLease))
	for _, component := range components {
		expectAccess(t, true, system, component, access{Group: "authentication.k8s.io", Resource: "tokenreviews", Verb: "create"})
	}

	deleteMachines := access{Group: "cluster.x-k8s.io", Resource: "machines", Verb: "delete", Namespace: "clusters-a"}
	expectAccess(t, true, system, "worker", access{Group: "cluster.x-k8s.io", Resource: "machines", Verb: "get"})
	expectAccess(t, false, system, "worker", deleteMachines)
	run(t, "helm", "upgrade", "poolforge", chartDir, "-n", system, "--reuse-values", "--set=rollouts.enabled=true")
	expectAccess(t, true, system, "worker", deleteMachines)
	expectAccess(t, false, system, "starter", deleteMachines)
}
