package hub

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// SecretField is the field that every problem with credentials names.
const SecretField = "spec.vsphere.credentialsSecretRef"

// Secret reads the pool's credentials. anyNamespace waives the consent of a Secret in another namespace.
func Secret(ctx context.Context, live client.Reader, pool *v1alpha1.VsphereAgentPool, anyNamespace bool) (*corev1.Secret, error) {
	ref := pool.Spec.VSphere.CredentialsSecretRef
	key := types.NamespacedName{Namespace: cmp.Or(ref.Namespace, pool.Namespace), Name: ref.Name}
	secret, err := Get[corev1.Secret](ctx, live, key)
	if err != nil {
		return nil, problem.Transient("SecretUnreadable", "%s: cannot read the Secret %s: %w", SecretField, key, err)
	}
	// One answer for missing and for withheld, so that a tenant cannot probe other namespaces.
	if key.Namespace != pool.Namespace && !anyNamespace && (secret == nil || !consents(secret, pool.Namespace)) {
		return nil, problem.Config("SecretNotAllowed", "%s: the Secret %s must exist and list %q in its annotation %s",
			SecretField, key, pool.Namespace, v1alpha1.AnnotationAllowedNamespaces)
	}
	if secret == nil {
		return nil, problem.Config("SecretNotFound", "%s: there is no Secret %s; create it with the keys server, username and password",
			SecretField, key)
	}
	return secret, nil
}

func consents(secret *corev1.Secret, namespace string) bool {
	listed := strings.FieldsFunc(secret.Annotations[v1alpha1.AnnotationAllowedNamespaces], func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"'`, r)
	})
	return slices.Contains(listed, namespace)
}
