package reliability

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
)

func (s *site) secret() *corev1.Secret {
	s.T.Helper()
	secret := &corev1.Secret{}
	s.Must(s.Hub.Client.Get(s.T.Context(), client.ObjectKey{Namespace: s.Namespace, Name: sandbox.SecretName}, secret))
	return secret
}

func (s *site) editSecret(values map[string]string) {
	s.T.Helper()
	secret := s.secret()
	secret.StringData = values
	s.Must(s.Hub.Client.Update(s.T.Context(), secret))
}

// addPool adds a NodePool and its pool.
func (s *site) addPool(name string, edit func(*pool)) *pool {
	s.T.Helper()
	s.Must(s.AddNodePool(s.T.Context(), name, nil))
	p := s.NewPoolFor(name)
	edit(p)
	s.Must(s.Hub.Client.Create(s.T.Context(), p))
	return p
}

func (s *site) tagged() func(*pool) {
	s.T.Helper()
	tag, err := s.VCenter.CreateTag(s.T.Context(), "env", "prod")
	s.Must(err)
	return func(p *pool) { p.Spec.VSphere.VMTags = []string{tag} }
}

func TestFailedLoginsAreLimitedAcrossPoolsWorkersAndRestarts(t *testing.T) {
	s := newSite(t, fastSurveys, verbose)
	second := s.launch("worker", fastSurveys)
	username, stale := s.VCenter.Credentials()
	s.VCenter.SetCredentials(username, "the-new-password")
	s.Apply(nil)
	s.scale(1)
	for i := range 2 {
		// Each has a Secret of its own, with the same account in it.
		name := fmt.Sprint("pool", i)
		s.Must(s.Hub.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}, Data: s.secret().Data}))
		s.addPool(name, func(p *pool) { p.Spec.VSphere.CredentialsSecretRef.Name, p.Spec.Scaling.Spares = name, 1 })
		s.ConditionOf(name, v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "LoginRefused")
	}
	s.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "LoginRefused")

	// The second worker on its own, and then a new process on its own.
	stop := func(p *sandbox.Product) { _, err := p.Stop(); s.Must(err) }
	stop(s.product)
	starter := s.launch("starter")
	s.looked()
	stop(second)
	stop(starter)
	s.restart()
	s.looked()
	require.Equal(t, 1, s.VCenter.FailedLogins())

	s.Must(s.WriteSecret(t.Context()))
	s.Settle(1, 0)
	require.Equal(t, 1, s.VCenter.FailedLogins())
	s.hides(stale)
}

func TestLoginsAreRenewedAndEndedAtShutdown(t *testing.T) {
	s := newSite(t)
	node := s.node(s.tagged())
	s.Must(s.VCenter.ExpireRESTSessions(t.Context()))
	s.ScaleTo(2)
	s.Must(s.VCenter.ExpireSOAPSessions(t.Context()))
	s.looked()
	s.ScaleTo(3)
	s.running(node)
	for _, vm := range s.VCenter.VMs() {
		tags, err := s.VCenter.Tags(t.Context(), vm)
		s.Must(err)
		require.Len(t, tags, 1, vm.Name)
	}
	open := func() [2]int { soap, rest := s.VCenter.OpenSessions(); return [2]int{soap, rest} }
	require.Equal(t, [2]int{1, 1}, open())
	code, err := s.product.Stop()
	s.Must(err)
	require.Zero(t, code)
	require.Zero(t, open())
}

func TestVCenterIsVerified(t *testing.T) {
	s := newSite(t, fastSurveys)
	untrusted := func() { s.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "CertificateUntrusted") }
	s.editSecret(map[string]string{"ca.crt": ""})
	s.Apply(nil)
	untrusted()
	require.Zero(t, s.VCenter.Calls().Total())

	s.editSecret(map[string]string{"thumbprint": s.VCenter.Thumbprint()})
	s.Ready()
	// A thumbprint is a pin, even where the CA would do.
	s.editSecret(map[string]string{"ca.crt": string(s.VCenter.Certificate.CertPEM), "thumbprint": strings.Repeat("AB", 32)})
	untrusted()
	s.Until("the replaced login has ended", func() bool { soap, _ := s.VCenter.OpenSessions(); return soap == 0 })
	s.editSecret(map[string]string{"ca.crt": "", "thumbprint": "", "insecure": "True\r\n"})
	s.Ready()
}

func TestSecretInAnotherNamespaceNeedsConsent(t *testing.T) {
	s := newSite(t, fastSurveys)
	shared := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ControlPlaneNamespace, Name: "shared"}, Data: s.secret().Data}
	allow := func(namespaces string) {
		metav1.SetMetaDataAnnotation(&shared.ObjectMeta, v1alpha1.AnnotationAllowedNamespaces, namespaces)
		s.Must(s.Hub.Client.Update(t.Context(), shared))
	}
	refused := func() { s.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "SecretNotAllowed") }
	s.Must(s.Hub.Client.Create(t.Context(), shared))
	s.Apply(func(p *pool) {
		p.Spec.VSphere.CredentialsSecretRef = v1alpha1.SecretReference{Namespace: shared.Namespace, Name: shared.Name}
	})
	refused()
	require.Zero(t, s.VCenter.Calls().Total())
	allow("other, " + s.Namespace)
	s.Ready()
	allow(s.Namespace + "-2")
	refused()

	_, err := s.product.Stop()
	s.Must(err)
	s.launch("run", fastSurveys, "--allow-cross-namespace-secrets")
	s.Ready()
}
