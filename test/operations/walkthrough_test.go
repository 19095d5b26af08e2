package operations

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func TestTheWalkthroughLeadsToANode(t *testing.T) {
	t.Parallel()
	hub, err := sandbox.StartHub(t.Context(), sandbox.HubOptions{NoProductCRDs: true, NoTemporal: true})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	r := rig.On(t, hub, sandbox.ClusterOptions{SeparateAgentNamespace: true})
	sh := shellOn(t, hub)
	// Of a cluster's usual objects, the page expects only the HostedCluster and what OpenShift puts into every namespace.
	sh.run(0, "kubectl", "delete", "-n", r.Namespace, "nodepool/workers", "secret/vcenter")
	sh.run(0, "kubectl", "delete", "-n", r.AgentNamespace, "infraenv/discovery")
	sh.run(0, "kubectl", "create", "-n", r.Namespace, "configmap", "kube-root-ca.crt", "--from-file=ca.crt="+hub.ImageCAFile)

	page := walkthrough(r, sh)
	ended, end := context.WithCancel(t.Context())
	var output []byte
	go func() {
		output, err = page.CombinedOutput()
		end()
	}()
	playKubelet(ended, r)
	infraEnv := actors.InfraEnvKind.Object(r.AgentNamespace, sandbox.InfraEnvName)
	if appears(ended, r, infraEnv) {
		r.Must(r.PublishURL(t.Context(), infraEnv.GetName(), r.Image.URL()))
	}
	<-ended.Done()

	require.NoError(t, err, string(output))
	require.Regexp(t, `workers +Bound`, string(output))
	r.Settle(1, 0)
	require.NotNil(t, r.Machines()[0].Status.NodeRef)
}

// walkthrough is a shell that runs the page's blocks. The first only sets variables, which get the sandbox's values.
func walkthrough(r *rig.Rig, sh shell) *exec.Cmd {
	t := r.T
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, repo+"/docs/walkthrough.md"), -1) {
		blocks = append(blocks, block[1])
	}
	dir := t.TempDir()
	user, password := r.VCenter.Credentials()
	site := map[string]string{
		"IMAGE": "registry.example/poolforge", "TAG": "test", "NAMESPACE": r.Namespace, "CLUSTER": r.Name,
		"VCENTER": r.VCenter.Server, "VCENTER_USER": user,
		"VCENTER_PASSWORD_FILE": write(t, dir, "password", []byte(password+"\n")),
		"VCENTER_CA_FILE":       write(t, dir, "ca.crt", r.VCenter.Certificate.CertPEM),
		"RESOURCE_POOL":         vcenter.ClusterA, "DATASTORE": vcenter.DatastoreCluster, "ISO_DATASTORE": vcenter.ISODatastore, "NETWORK": vcenter.Network,
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(site)), regexp.MustCompile(`\b[A-Z_]{3,}\b`).FindAllString(blocks[0], -1))
	for name, value := range site {
		sh = sh.with(name + "=" + value)
	}
	for _, program := range []string{"helm", "kubectl", "poolforge"} {
		r.Must(os.Symlink(sh.command(program).Path, filepath.Join(dir, program)))
	}
	root, err := sandbox.Root()
	r.Must(err)
	r.Must(os.Symlink(filepath.Join(root, "deploy"), filepath.Join(dir, "deploy")))

	// The page's waits are sized for real hosts, and would outlast a test that has failed.
	script := regexp.MustCompile(`--timeout=\d+m`).ReplaceAllString(strings.Join(blocks[1:], ""), "--timeout="+rig.Patience.String())
	cmd := exec.CommandContext(t.Context(), "sh", "-eux", "-c", script)
	cmd.Dir = dir
	cmd.Env = sh.with("PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")).env
	return cmd
}

// playKubelet runs the chart's processes under the accounts of their Deployments. The sandbox's Temporal stands in for the bundled one.
func playKubelet(ended context.Context, r *rig.Rig) {
	for _, component := range []string{"temporal", "worker", "starter"} {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.SystemNamespace, Name: "poolforge-" + component}}
		if !appears(ended, r, deployment) {
			return
		}
		if component != "temporal" {
			r.Must(r.Process(component, func(o *sandbox.ProductOptions) {
				o.ServiceAccount = deployment.Namespace + "/" + deployment.Spec.Template.Spec.ServiceAccountName
				o.WatchNamespaces = nil
				o.Temporal = rig.Hub.Temporal
			}).Start(r.T.Context()))
		}
		deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
		deployment.Status.ObservedGeneration = deployment.Generation
		r.Must(r.Hub.Client.Status().Update(r.T.Context(), deployment))
	}
}

// appears reads an object once the page has made it, and reports false if the page ends first.
func appears(ended context.Context, r *rig.Rig, object client.Object) bool {
	return sandbox.Eventually(ended, rig.Patience, func() error { return r.Hub.Client.Get(ended, client.ObjectKeyFromObject(object), object) }) == nil
}
