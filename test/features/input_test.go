package features

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
)

// refused waits for a False condition whose message has all the parts, and checks that nothing was made.
func (w world) refused(condition, reason string, parts ...string) {
	w.T.Helper()
	w.Until(reason+" mentions "+strings.Join(parts, " and "), func() bool {
		message := w.Condition(condition, no, reason).Message
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message, part) })
	})
	assert.False(w.T, meta.IsStatusConditionTrue(w.Current().Status.Conditions, v1alpha1.ConditionReady))
	w.requireNothingCreated()
}

// mistake is a bad spec, and what the pool says about it.
type mistake struct {
	edit                             func(*v1alpha1.VsphereAgentPoolSpec)
	condition, reason, field, remedy string
}

// walk goes from each mistake straight to the next, so that the waiting Machine never meets a valid pool.
func (w world) walk(mistakes []mistake) {
	w.T.Helper()
	w.scale(1)
	for i, m := range mistakes {
		edit := func(p *pool) {
			p.Spec = w.NewPool().Spec
			m.edit(&p.Spec)
		}
		if i == 0 {
			w.Apply(edit)
		} else {
			w.Edit(edit)
		}
		w.refused(m.condition, m.reason, m.field, m.remedy)
	}
}

type spec = v1alpha1.VsphereAgentPoolSpec

func TestBadHubReferences(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	const demand = v1alpha1.ConditionDemandFound
	w.walk([]mistake{
		{func(s *spec) { s.HostedClusterRef.Name = "typo" }, demand, "HostedClusterNotFound", "spec.hostedClusterRef", "correct the name"},
		{func(s *spec) { s.ControlPlaneNamespace = "typo" }, demand, "WrongControlPlaneNamespace", "spec.controlPlaneNamespace", "remove it"},
		{func(s *spec) { s.Agent.Labels[sandbox.PoolLabel] = "typo" }, demand, "LabelsNeverMatch", "spec.agent.labels", "change one"},
		{func(s *spec) { s.Agent.Labels["not a key"] = "x" }, demand, "InvalidLabels", "spec.agent.labels", "correct it"},
		{func(s *spec) { s.NodePoolRef.Name, s.InfraEnvRef.Name = "late", "late" }, demand, "NodePoolNotFound", "spec.nodePoolRef", "create it"},
	})
	w.Must(w.AddNodePool(t.Context(), "late", &metav1.LabelSelector{}))
	w.Must(w.ScaleNodePool(t.Context(), "late", 1))
	w.scale(0)
	w.Condition(demand, yes, "Observed")
	w.refused(v1alpha1.ConditionInfraEnvAvailable, "InfraEnvNotFound", "spec.infraEnvRef", "create it")
	_, err := w.AddInfraEnv(t.Context(), "late", nil, false)
	w.Must(err)
	w.Settle(1, 0)
	w.Ready()
}

func TestBadVSphereNames(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{}, oftenSurvey)
	const ready = v1alpha1.ConditionVsphereReady
	w.walk([]mistake{
		{func(s *spec) { s.VSphere.Datacenter = "DC1" }, ready, "DatacenterNotFound", "spec.vsphere.datacenter", `"DC0"`},
		{func(s *spec) { s.VSphere.Network = "VM network" }, ready, "NetworkNotFound", "spec.vsphere.network", `"VM Network"`},
		{func(s *spec) { s.VSphere.SCSIType = "nvme" }, ready, "InvalidHardware", "spec.vsphere.scsiType", "use pvscsi"},
		{func(s *spec) { s.ISO.PathPrefix = "a/../../b" }, v1alpha1.ConditionISOReady, "InvalidPathPrefix", "spec.iso.pathPrefix", ".."},
		{func(s *spec) { s.VSphere.VMTags = []string{"late"} }, ready, "TagNotFound", "spec.vsphere.vmTags[0]", "create it"},
	})
	tag, err := w.VCenter.CreateTag(t.Context(), "env", "late")
	w.Must(err)
	w.Settle(1, 0)
	w.Ready()
	tags, err := w.VCenter.Tags(t.Context(), w.onlyVM())
	w.Must(err)
	assert.Equal(t, []string{tag}, tags)
}

func TestBadSecret(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{}, oftenSurvey)
	const ready, field = v1alpha1.ConditionVsphereReady, "spec.vsphere.credentialsSecretRef"
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: sandbox.SecretName}}
	w.remove(secret)
	w.scale(1)
	w.Apply(nil)
	w.refused(ready, "SecretNotFound", field, "create it")

	secret.StringData = map[string]string{"server": w.VCenter.Server, "username": "someone"}
	w.create(secret)
	w.refused(ready, "InvalidSecret", field, `"password"`, "add it")
	w.patch(secret, `{"stringData":{"password":"anything"}}`)
	w.refused(ready, "CertificateUntrusted", "ca.crt")

	w.Must(w.WriteSecret(t.Context()))
	w.Settle(1, 0)
	w.Ready()
}
