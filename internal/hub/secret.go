package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// ReasonSecretNotFound is the problem of a pool whose Secret does not exist.
const ReasonSecretNotFound = "SecretNotFound"

// Secret reads the pool's credentials. anyNamespace waives the consent of a Secret in another namespace.
func (p *Pool) Secret(ctx context.Context, live client.Reader, anyNamespace bool) (*corev1.Secret, error) {
	key := p.Spec.Secret
	field := p.Kind.SecretField
	secret, err := Get[corev1.Secret](ctx, live, key)
	if problem.Is(err, ReasonNamespaceNotGranted) {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	if err != nil {
		return nil, problem.Transient("SecretUnreadable", "%s: cannot read the Secret %s: %w", field, key, err)
	}
	// A missing Secret and a withheld one get the same answer, so that a tenant cannot probe other namespaces.
	needsConsent := key.Namespace != p.Namespace && !anyNamespace
	if needsConsent && (secret == nil || !consents(secret, p.Namespace)) {
		return nil, problem.Config("SecretNotAllowed", "%s: the Secret %s must exist and list %q in its annotation %s",
			field, key, p.Namespace, v1alpha1.AnnotationAllowedNamespaces)
	}
	if secret == nil {
		return nil, problem.Config(ReasonSecretNotFound, "%s: there is no Secret %s; create it with the keys %s", field, key, p.Kind.SecretKeys)
	}
	return secret, nil
}

func consents(secret *corev1.Secret, namespace string) bool {
	listed := strings.FieldsFunc(secret.Annotations[v1alpha1.AnnotationAllowedNamespaces], func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`,;[]"'`, r)
	})
	return slices.Contains(listed, namespace)
}
