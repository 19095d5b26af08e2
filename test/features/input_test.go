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

// The pool goes from each mistake straight to the next, so that the waiting Machine never meets a valid one.
func TestMistakesInTheSecretAndInVSphereNames(t *testing.T) {
	const ready = v1alpha1.ConditionVsphereReady
	w := running(t, sandbox.ClusterOptions{}, oftenSurvey)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: sandbox.SecretName}}
	w.remove(secret)
	secret.StringData = map[string]string{"server": w.VCenter.Server, "username": "someone"}
	w.create(secret)
	w.scale(1)
	w.Apply(func(p *pool) { p.Spec.VSphere.Datacenter = "DC1" })
	w.refused(ready, "InvalidSecret", "spec.vsphere.credentialsSecretRef", `"password"`, "add it")
	w.patch(secret, `{"stringData":{"password":"anything"}}`)
	w.refused(ready, "CertificateUntrusted", "ca.crt")
	w.Must(w.WriteSecret(t.Context()))
	w.refused(ready, "DatacenterNotFound", "spec.vsphere.datacenter", `"DC0"`)

	for _, mistake := range []struct {
		edit                  func(*pool)
		reason, field, remedy string
	}{
		{func(p *pool) { p.Spec.VSphere.Network = "VM network" }, "NetworkNotFound", "spec.vsphere.network", `"VM Network"`},
		{func(p *pool) { p.Spec.VSphere.SCSIType = "nvme" }, "InvalidHardware", "spec.vsphere.scsiType", "use pvscsi"},
		{func(p *pool) { p.Spec.VSphere.VMTags = []string{"late"} }, "TagNotFound", "spec.vsphere.vmTags[0]", "create it"},
	} {
		w.Edit(func(p *pool) {
			p.Spec = w.NewPool().Spec
			mistake.edit(p)
		})
		w.refused(ready, mistake.reason, mistake.field, mistake.remedy)
	}
	tag, err := w.VCenter.CreateTag(t.Context(), "env", "late")
	w.Must(err)
	w.Settle(1, 0)
	w.Ready()
	tags, err := w.VCenter.Tags(t.Context(), w.onlyVM())
	w.Must(err)
	assert.Equal(t, []string{tag}, tags)
}
