package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
)

// A hub's ID goes into markers and the names of anti-affinity rules, so it is short and plain.
var idPattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?$`)

// CheckID says why a text cannot be a hub's ID.
func CheckID(id string) error {
	if !idPattern.MatchString(id) {
		return errors.New("use at most 32 lower-case letters, digits and dashes, with no dash at either end")
	}
	return nil
}

// IDOf returns the hub's ID as a pool or a member is annotated with it, or nothing if that is missing or unusable.
func IDOf(object metav1.Object) string {
	id := object.GetAnnotations()[v1alpha1.AnnotationHubID]
	if id == "" || CheckID(id) != nil {
		return ""
	}
	return id
}

// GenerateID derives an ID from the namespace kube-system, which lives exactly as long as its cluster, or from IDNamespace.
func (c *Clients) GenerateID(ctx context.Context) (string, error) {
	name := cmp.Or(c.IDNamespace, metav1.NamespaceSystem)
	var system corev1.Namespace
	if err := c.Live.Get(ctx, client.ObjectKey{Name: name}, &system); err != nil {
		return "", fmt.Errorf("reading the namespace %s to name this hub: %w; update the worker's role, or set --hub-id", name, err)
	}
	return digest.Short(string(system.UID))[:10], nil
}
