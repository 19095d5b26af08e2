package features

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// namespacedRelease is a Helm release with rbac.namespaced. It has a name and a namespace of its own, so its accounts
// have none of the ClusterRoles that the other tests share.
type namespacedRelease struct {
	world
	name, system string
}

// upgrade installs or upgrades the release, with lists that allow just the sandbox.
func (r namespacedRelease) upgrade(namespaces ...string) {
	r.T.Helper()
	helm, err := sandbox.Tool("helm")
	r.Must(err)
	imageHost, _, _ := strings.Cut(strings.TrimPrefix(r.Image.URL(), "https://"), "/")
	out, err := exec.CommandContext(r.T.Context(), helm, "upgrade", "--install", r.name, "../../deploy/chart",
		"--kubeconfig", r.Hub.Kubeconfig, "--namespace", r.system, "--create-namespace", "--skip-crds", "--disable-openapi-validation",
		"--set=rbac.namespaced=true,admissionPolicy.enabled=false,watchNamespaces={"+strings.Join(namespaces, ",")+"}",
		"--set=quotas.enabled=true,rollouts.enabled=true,rbac.secretNamespaces={"+r.Namespace+","+r.AgentNamespace+"}",
		"--set=allowed.vcenters={https://"+r.VCenter.Server+"/sdk},allowed.imageHosts={"+imageHost+"}").CombinedOutput()
	require.NoError(r.T, err, "%s", out)
}

// accessFlag matches the flags of a Deployment that do not depend on its pod.
var accessFlag = regexp.MustCompile(`^--(watch-namespaces|namespaced-roles|quotas|allowed-|leader-elect)`)

// rollOut replaces the processes, as Kubernetes would, with ones that have the Deployments' accounts and flags.
func (r namespacedRelease) rollOut() {
	r.T.Helper()
	for _, old := range []*sandbox.Product{r.Starter, r.Worker} {
		if old != nil {
			_, err := old.Stop()
			r.Must(err)
		}
	}
	r.Worker = r.start("worker")
	r.Starter = r.start("starter")
}

func (r namespacedRelease) start(component string) *sandbox.Product {
	r.T.Helper()
	var deployment appsv1.Deployment
	r.Must(r.Hub.Client.Get(r.T.Context(), client.ObjectKey{Namespace: r.system, Name: r.name + "-" + component}, &deployment))
	pod := deployment.Spec.Template.Spec
	process := r.Process(component, func(o *sandbox.ProductOptions) {
		o.SystemNamespace = r.system
		o.ServiceAccount = r.system + "/" + pod.ServiceAccountName
		o.WatchNamespaces = nil
		o.Args = slices.DeleteFunc(pod.Containers[0].Args, func(arg string) bool { return !accessFlag.MatchString(arg) })
	})
	r.Must(process.Start(r.T.Context()))
	return process
}

// The rig fails the test if the API server forbids the processes any request.
func TestAPoolLivesOnRolesAlone(t *testing.T) {
	w := world{rig.New(t, sandbox.ClusterOptions{SeparateAgentNamespace: true})}
	release := namespacedRelease{world: w, name: "poolforge-" + w.Namespace, system: w.Namespace + "-system"}
	withoutDHCP(t, w.Cluster)
	applied := w.Apply(func(p *pool) {
		p.Spec.StaticAddresses = []v1alpha1.StaticAddresses{{Ranges: []string{"192.0.2.201-192.0.2.202"}, Prefix: 24, Gateway: "192.0.2.1"}}
	})
	limit := &v1alpha1.PoolQuota{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}}
	limit.Spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.Namespace}}
	limit.Spec.Hard.VMs = new(resource.MustParse("1"))
	w.create(limit)
	t.Cleanup(func() { assert.NoError(t, w.Hub.Client.Delete(context.Background(), limit)) })
	w.scale(2)

	release.upgrade(w.Namespace, w.AgentNamespace)
	release.rollOut()
	missing := w.Condition(v1alpha1.ConditionReady, no, hub.ReasonNamespaceNotGranted)
	assert.Regexp(t, w.ControlPlaneNamespace+".*watchNamespaces", missing.Message)
	w.requireNothingCreated()

	// A deleted hosted cluster stays on the list for a while, and its Roles have gone with its namespace.
	deleted := w.Namespace + "-deleted"
	w.Must(w.Hub.EnsureNamespace(t.Context(), deleted))
	release.upgrade(append(w.Namespaces(), deleted)...)
	w.Must(w.Hub.Client.DeleteAllOf(t.Context(), &rbacv1.RoleBinding{}, client.InNamespace(deleted)))
	release.rollOut()
	w.poolWhere("the quota holds a VM back", func(p *pool) bool { return p.Status.Quota != nil && p.Status.Quota.HeldBy == limit.Name })
	w.ScaleTo(1)
	assert.Equal(t, 1, w.VCenter.Count(vcenter.Create))

	w.patch(limit, `{"spec":{"hard":{"vms":2}}}`)
	node, machine := w.memberBecause("AgentBound"), w.Machines()[0].Name
	w.patch(node, fmt.Sprintf(`{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.AnnotationReplace))
	w.Gone(node)
	w.Settle(1, 0)
	assert.NotEqual(t, machine, w.Machines()[0].Name)

	w.ScaleTo(0)
	w.remove(applied)
	w.Gone(applied)
	assert.Equal(t, 2, w.VCenter.Count(vcenter.Destroy))
	assert.Empty(t, w.isoFiles())

	asWorker := rest.CopyConfig(w.Hub.Config)
	asWorker.Impersonate.UserName = "system:serviceaccount:" + release.system + ":" + release.name + "-worker"
	worker, err := client.New(asWorker, client.Options{})
	w.Must(err)
	borrower := w.NewPool()
	borrower.Spec.VSphere.CredentialsSecretRef.Namespace = w.ControlPlaneNamespace
	_, err = hub.VSphere.ViewPool(borrower).Secret(t.Context(), hub.Confined{Client: worker}, true)
	require.True(t, problem.Is(err, hub.ReasonNamespaceNotGranted), err)
	assert.ErrorContains(t, err, "rbac.secretNamespaces")
	assert.True(t, apierrors.IsForbidden(err), "an ISO is made without the pull secret only after this error")
}

func TestAddressesThatAreNotAllowedAreNotCalled(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{}, "--allowed-vcenters=vcenter.example.com")
	w.Apply(nil)
	refused := w.Condition(v1alpha1.ConditionReady, no, allow.ReasonNotAllowed)
	assert.Regexp(t, w.VCenter.Server+".*allowed.vcenters", refused.Message)
	assert.Empty(t, w.VCenter.Calls())

	_, err := w.Worker.Stop()
	w.Must(err)
	w.run("--allowed-vcenters="+w.VCenter.Server, "--allowed-image-hosts=*.example.com")
	refused = w.Condition(v1alpha1.ConditionISOReady, no, allow.ReasonNotAllowed)
	assert.Contains(t, refused.Message, "allowed.imageHosts")
	assert.NotContains(t, refused.Message, w.Image.Token())
	assert.Zero(t, w.Image.Stats())
}
