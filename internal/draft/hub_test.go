package draft

import (
	"context"
	"testing"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/preflight"
)

type pairs = map[string]string

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func nodePool(t *testing.T, name, selector string) *hypershift.NodePool {
	agent := &hypershift.AgentNodePoolPlatform{}
	if selector != "" {
		var err error
		agent.AgentLabelSelector, err = metav1.ParseToLabelSelector(selector)
		require.NoError(t, err)
	}
	return &hypershift.NodePool{ObjectMeta: named("clusters", name), Spec: hypershift.NodePoolSpec{
		ClusterName: "demo", Platform: hypershift.NodePoolPlatform{Type: hypershift.AgentPlatform, Agent: agent},
	}}
}

func infraEnv(name string, labels pairs) *hub.InfraEnv {
	return &hub.InfraEnv{ObjectMeta: named("hosts", name), Spec: hub.InfraEnvSpec{AgentLabels: labels}, Status: hub.InfraEnvStatus{
		ISODownloadURL: "https://images.invalid/iso", Conditions: []hub.Condition{{Type: "ImageCreated", Status: metav1.ConditionTrue}},
	}}
}

func secret(namespace, name string, keys ...string) *corev1.Secret {
	s := &corev1.Secret{ObjectMeta: named(namespace, name), Data: map[string][]byte{}}
	for _, key := range keys {
		s.Data[key] = []byte("example.invalid")
	}
	return s
}

func vcenterSecret(namespace, name string) *corev1.Secret {
	return secret(namespace, name, "server", "username", "password")
}

// readHub takes every step that needs no platform, on a hub that has the objects and a HostedCluster.
func readHub(t *testing.T, answers Answers, objects ...client.Object) (*drafter, error) {
	scheme, err := hub.SchemeFor(schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}, hub.Kinds)
	require.NoError(t, err)
	cluster := &hypershift.HostedCluster{ObjectMeta: named("clusters", "demo")}
	cluster.Spec.Platform.Agent = &hypershift.AgentPlatformSpec{AgentNamespace: "hosts"}
	reader := fake.NewClientBuilder().WithScheme(scheme).WithObjects(cluster).WithObjects(objects...).Build()
	answers.Namespace = "clusters"
	d := &drafter{Answers: answers, hub: reader, rules: preflight.NewDrafting(reader, preflight.Options{})}
	for _, step := range []func(context.Context) error{d.chooseNodePool, d.chooseInfraEnv, d.chooseLabels, d.chooseSecret} {
		if err := step(t.Context()); err != nil {
			return d, err
		}
	}
	return d, nil
}

func requireOpen(t *testing.T, err error, flag string, choices ...string) {
	t.Helper()
	var open *Unanswered
	require.ErrorAs(t, err, &open)
	var names []string
	for _, choice := range open.Choices {
		names = append(names, choice.Name)
	}
	require.Equal(t, flag, open.Flag)
	require.Equal(t, choices, names)
}

func TestLabelsMeetTheSelector(t *testing.T) {
	madeUp := pairs{ownLabel: "workers"}
	for name, c := range map[string]struct {
		selector       string
		supplied, want pairs
		given          []string
		role, refusal  string
	}{
		"matchLabels":              {selector: "a=1,b=true", want: pairs{"a": "1", "b": "true"}},
		"no selector":              {want: madeUp},
		"supplied in part":         {selector: "a=1,b=2", supplied: pairs{"a": "1"}, want: pairs{"b": "2"}},
		"supplied in full":         {selector: "a in (1,2)", supplied: pairs{"a": "2"}, want: madeUp},
		"supplied wrongly":         {selector: "a=1", supplied: pairs{"a": "2"}, want: pairs{"a": "1"}},
		"one value is left":        {selector: "a in (1,2),a notin (1)", want: pairs{"a": "2"}},
		"any value":                {selector: "a", want: pairs{"a": "workers"}},
		"any value but the usual":  {selector: "a,a notin (workers,pool-1)", want: pairs{"a": "pool-2"}},
		"only exclusions":          {selector: "!a,b notin (1)", want: madeUp},
		"the InfraEnv's name":      {selector: hub.LabelInfraEnv + "=discovery", want: madeUp},
		"hardware":                 {selector: "inventory.agent-install.openshift.io/cpu-virtenabled=true,a=1", want: pairs{"a": "1"}},
		"the usual role":           {selector: v1alpha1.LabelRole + " in (infra,worker)", want: madeUp},
		"another role":             {selector: v1alpha1.LabelRole + "=infra,a=1", want: pairs{"a": "1"}, role: "infra"},
		"given":                    {selector: "a in (1,2)", given: []string{" a = 2 ", "b="}, want: pairs{"a": "2", "b": ""}},
		"given wrongly":            {selector: "a in (1,2)", given: []string{"a=3"}, refusal: "--label a=3 does not meet"},
		"given without a value":    {given: []string{"a"}, refusal: "key=value"},
		"given but the provider's": {given: []string{hub.LabelMachineRef + "=x"}, refusal: "cannot set"},
		"contradictory":            {selector: "a=1,a notin (1)", refusal: "can never meet"},
		"supplied but excluded":    {selector: "!a", supplied: pairs{"a": "1"}, refusal: "can never meet"},
		"another InfraEnv's name":  {selector: hub.LabelInfraEnv + "=other", refusal: "can never meet"},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := readHub(t, Answers{Labels: c.given},
				nodePool(t, "workers", c.selector), infraEnv("discovery", c.supplied), vcenterSecret("clusters", "vcenter"))
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, d.page.Labels)
			assert.Equal(t, c.role, d.page.Role)

			d.world.Pool.Spec.Agent.Labels = d.page.Labels
			if c.role != "" {
				d.world.Pool.Spec.Agent.Role = c.role
			}
			assert.NoError(t, d.world.DemandProblem(nil))
		})
	}
}

func TestALabelWithSeveralValuesIsAQuestion(t *testing.T) {
	_, err := readHub(t, Answers{}, nodePool(t, "workers", "size in (s,m,l),size notin (l)"), infraEnv("discovery", nil))
	requireOpen(t, err, "label", "size=m", "size=s")
}

func TestOnlyFreeNodePoolsOfAgentsAreOffered(t *testing.T) {
	onKubeVirt := nodePool(t, "virtual", "")
	onKubeVirt.Spec.Platform.Type = hypershift.KubevirtPlatform
	orphan := nodePool(t, "orphan", "")
	orphan.Spec.ClusterName = "gone"
	existing := &v1alpha1.VsphereAgentPool{ObjectMeta: named("clusters", "namesake")}
	existing.Spec.NodePoolRef.Name = "taken"
	objects := []client.Object{
		nodePool(t, "a", ""), nodePool(t, "b", ""), nodePool(t, "taken", ""), nodePool(t, "namesake", ""), onKubeVirt, orphan, existing,
		infraEnv("discovery", nil), vcenterSecret("clusters", "vcenter"),
	}

	_, err := readHub(t, Answers{}, objects...)
	requireOpen(t, err, "", "a", "b")
	_, err = readHub(t, Answers{NodePool: "typo"}, objects...)
	requireOpen(t, err, "", "a", "b")
	for name, why := range (pairs{"taken": "pass --name namesake", "namesake": "pass another with --name", "virtual": "not Agent", "orphan": "does not exist"}) {
		_, err = readHub(t, Answers{NodePool: name}, objects...)
		assert.ErrorContains(t, err, why)
	}
	d, err := readHub(t, Answers{NodePool: "nodepool.hypershift.openshift.io/Taken ", Name: "namesake"}, objects...)
	require.NoError(t, err)
	assert.Equal(t, "taken", d.page.NodePool)
}

func TestOnlyInfraEnvsThatFitAreOffered(t *testing.T) {
	bound := infraEnv("bound", nil)
	bound.Spec.ClusterRef = &hub.Ref{Name: "other"}
	unready := infraEnv("unready", nil)
	unready.Status = hub.InfraEnvStatus{}
	arm := infraEnv("arm", nil)
	arm.Spec.CPUArchitecture = "aarch64"
	objects := []client.Object{
		nodePool(t, "workers", "site=east"), vcenterSecret("clusters", "vcenter"),
		bound, unready, arm, infraEnv("east", pairs{"site": "east"}), infraEnv("west", pairs{"site": "west"}), infraEnv("plain", nil),
	}

	_, err := readHub(t, Answers{}, objects...)
	requireOpen(t, err, "infraenv", "east", "plain")
	_, err = readHub(t, Answers{InfraEnv: "arm"}, objects...)
	assert.ErrorContains(t, err, "its ISO is for arm64")
	_, err = readHub(t, Answers{InfraEnv: "west"}, objects...)
	assert.NoError(t, err)
}

func TestTheSecretGivesThePlatform(t *testing.T) {
	shared := vcenterSecret("admin", "shared")
	shared.Annotations = pairs{v1alpha1.AnnotationAllowedNamespaces: "clusters"}
	objects := []client.Object{
		nodePool(t, "workers", ""), infraEnv("discovery", nil), shared, vcenterSecret("admin", "private"), vcenterSecret("clusters", "vcenter"),
		secret("clusters", "cloud", "auth-url", "project-id", "application-credential-id", "application-credential-secret"),
		secret("clusters", "pull-secret", ".dockerconfigjson"), secret("clusters", "partial", "server", "username"),
	}

	_, err := readHub(t, Answers{}, objects...)
	requireOpen(t, err, "secret", "cloud", "vcenter")
	d, err := readHub(t, Answers{Kind: hub.VSphere}, objects...)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.SecretReference{Name: "vcenter"}, d.page.Secret)
	d, err = readHub(t, Answers{Secret: "secret/cloud"}, objects...)
	require.NoError(t, err)
	assert.Equal(t, "OpenStackAgentPool", d.page.Kind)
	d, err = readHub(t, Answers{Secret: "admin/shared"}, objects...)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.SecretReference{Namespace: "admin", Name: "shared"}, d.page.Secret)
	for name, why := range (pairs{"admin/private": "in its annotation", "partial": `"password" is missing`, "pull-secret": "it needs the keys"}) {
		_, err = readHub(t, Answers{Secret: name}, objects...)
		assert.ErrorContains(t, err, why)
	}
	_, err = readHub(t, Answers{}, objects[:2]...)
	assert.ErrorContains(t, err, "create one with the keys server")
}
