package service

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// authorizer allows everything in some namespaces.
type authorizer struct {
	namespaces []string
	failure    error
}

func (a *authorizer) Create(_ context.Context, review *authorizationv1.SelfSubjectAccessReview, _ metav1.CreateOptions) (*authorizationv1.SelfSubjectAccessReview, error) {
	review.Status.Allowed = slices.Contains(a.namespaces, review.Spec.ResourceAttributes.Namespace)
	return review, a.failure
}

func TestTheProcessEndsOnlyWhenItsGrantsChange(t *testing.T) {
	api := &authorizer{namespaces: []string{"a", "b"}}
	g := &grants{reviews: api, listed: []string{"a", "b", "c"}}
	require.NoError(t, g.load(t.Context()))
	require.Equal(t, []string{"a", "b"}, g.granted)
	require.NoError(t, g.check(t.Context()))

	api.namespaces = []string{"a"}
	require.ErrorContains(t, g.check(t.Context()), "its Role in b;")
	api.namespaces = []string{"a", "b", "c"}
	require.ErrorContains(t, g.check(t.Context()), "its Role in c;")
	api.failure = errors.New("the API server is away")
	require.NoError(t, g.check(t.Context()))
}

// An empty list of namespaces would mean all of them.
func TestAnAccountWithNoRoleDoesNotStart(t *testing.T) {
	g := &grants{reviews: &authorizer{}, listed: []string{"a"}}
	require.ErrorContains(t, g.load(t.Context()), "a Role in none of --watch-namespaces (a)")
	require.ErrorContains(t, workerConfig(t, "--namespaced-roles").validate(), "needs --watch-namespaces")
}
