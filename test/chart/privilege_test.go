package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const ourGroup = "agent-forge.containeroo.ch"

// ours is an access to one of Poolforge's resources, or to a subresource after a slash.
func ours(verb, resource, namespace string) access {
	resource, subresource, _ := strings.Cut(resource, "/")
	return access{Group: ourGroup, Verb: verb, Resource: resource, Subresource: subresource, Namespace: namespace}
}

func secretsIn(namespace string) access {
	return access{Resource: "secrets", Verb: "get", Namespace: namespace}
}

// installNamespaced is install for a release that has objects of one name in several namespaces.
func installNamespaced(t *testing.T, watched []string, args ...string) (system, notes string) {
	t.Helper()
	system = restrictedNamespace(t)
	t.Cleanup(func() { run(t, "helm", "uninstall", "poolforge", "-n", system, "--ignore-not-found") })
	return system, run(t, "helm", append([]string{"install", "poolforge", chartDir, "-n", system,
		"--set=rbac.namespaced=true,watchNamespaces={" + strings.Join(watched, ",") + "}"}, args...)...)
}

func TestNamespacedGrantsRolesOnly(t *testing.T) {
	pools, machines, other := restrictedNamespace(t), restrictedNamespace(t), restrictedNamespace(t)
	system, notes := installNamespaced(t, []string{pools, machines, pools},
		"--set=rbac.tenantRoles=true,rollouts.enabled=true,metrics.serviceMonitor.enabled=true")
	installed := run(t, "helm", "get", "manifest", "poolforge", "-n", system)
	require.NotContains(t, installed, "ClusterRole")
	require.Equal(t, 1, strings.Count(installed, "--quotas=false"))
	require.Contains(t, notes, "quotas.enabled=true")
	require.Contains(t, notes, "metrics.clusterRoles=true")

	for _, namespace := range []string{pools, machines} {
		expectAccess(t, true, system, "starter", ours("watch", "openstackagentpools", namespace))
		expectAccess(t, true, system, "worker", ours("create", "vsphereagents", namespace))
		expectAccess(t, true, system, "worker", secretsIn(namespace))
		expectAccess(t, false, system, "starter", secretsIn(namespace))
	}
	for _, namespace := range []string{other, system, "kube-system", ""} {
		expectAccess(t, false, system, "worker", secretsIn(namespace))
		for _, component := range components {
			expectAccess(t, false, system, component, ours("list", "vsphereagentpools", namespace))
		}
	}
	expectAccess(t, false, system, "worker", ours("list", "poolquotas", ""))

	run(t, "helm", "upgrade", "poolforge", chartDir, "-n", system, "--reuse-values",
		"--set=quotas.enabled=true,metrics.clusterRoles=true,rbac.secretNamespaces={"+pools+","+other+"}")
	require.NotContains(t, run(t, "helm", "get", "manifest", "poolforge", "-n", system), "--quotas")
	expectAccess(t, true, system, "worker", ours("list", "poolquotas", ""))
	expectAccess(t, true, system, "worker", access{Group: "authentication.k8s.io", Resource: "tokenreviews", Verb: "create"})
	expectAccess(t, true, system, "worker", secretsIn(other))
	expectAccess(t, false, system, "worker", secretsIn(machines))
}

func TestOnlyTheWorkerReadsQuotasAndWritesOnlyTheirStatus(t *testing.T) {
	system, m := install(t)
	require.NotContains(t, pod(t, m, "worker").Spec.Containers[0].Args, "--quotas=false")
	for _, component := range components {
		expectAccess(t, component == "worker", system, component, ours("watch", "poolquotas", ""))
		expectAccess(t, component == "worker", system, component, access{Resource: "namespaces", Verb: "watch"})
		expectAccess(t, false, system, component, ours("update", "poolquotas", ""))
		expectAccess(t, component == "worker", system, component, ours("update", "poolquotas/status", ""))
	}
}

func TestTenantRolesWriteNoStatusAndNoQuota(t *testing.T) {
	require.NotContains(t, render(t), "ClusterRole/poolforge-edit")
	t.Run("ClusterRoles", func(t *testing.T) {
		tenant := restrictedNamespace(t)
		install(t, "--set=rbac.tenantRoles=true")
		expectTenantAccess(t, tenant, "--clusterrole")

		// Only a binding for the whole hub could reach a quota.
		run(t, "kubectl", "create", "clusterrolebinding", tenant, "--clusterrole=poolforge-edit", "--serviceaccount="+tenant+":poolforge-edit")
		expectAccess(t, true, tenant, "edit", ours("create", "vsphereagentpools", "default"))
		for _, verb := range writes {
			expectAccess(t, false, tenant, "edit", ours(verb, "poolquotas", ""))
			expectAccess(t, false, tenant, "edit", ours(verb, "poolquotas/status", ""))
		}
	})
	t.Run("Roles", func(t *testing.T) {
		tenant := restrictedNamespace(t)
		installNamespaced(t, []string{tenant}, "--set=rbac.tenantRoles=true")
		expectTenantAccess(t, tenant, "--role")
	})
}

var writes = []string{"create", "update", "patch", "delete"}

// expectTenantAccess binds each role to an account of the same name in the tenant's namespace.
func expectTenantAccess(t *testing.T, tenant, roleFlag string) {
	t.Helper()
	for _, role := range []string{"view", "edit"} {
		name := "poolforge-" + role
		run(t, "kubectl", "create", "rolebinding", name, "-n", tenant, roleFlag+"="+name, "--serviceaccount="+tenant+":"+name)
		for _, resource := range []string{"vsphereagentpools", "openstackagentpools", "vsphereagents", "openstackagents"} {
			// This comes first, because until the binding has arrived everything is refused.
			expectAccess(t, true, tenant, role, ours("list", resource, tenant))
			expectAccess(t, false, tenant, role, ours("list", resource, "default"))
			for _, verb := range writes {
				granted := role == "edit" && (strings.HasSuffix(resource, "pools") || verb == "patch")
				expectAccess(t, granted, tenant, role, ours(verb, resource, tenant))
				expectAccess(t, false, tenant, role, ours(verb, resource+"/status", tenant))
			}
		}
		expectAccess(t, false, tenant, role, secretsIn(tenant))
	}
}
