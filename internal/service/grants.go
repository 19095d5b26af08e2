package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// grantWatchInterval is how soon a Role that comes or goes is noticed.
const grantWatchInterval = time.Minute

// grants knows in which of the listed namespaces the account has its Role. A Role goes with its namespace, as when a
// hosted cluster is deleted, and a cache that included that namespace would never fill and so stop every pool.
type grants struct {
	reviews         authorization.SelfSubjectAccessReviewInterface
	listed, granted []string
}

func findGrants(ctx context.Context, config *rest.Config, listed []string) (*grants, error) {
	api, err := authorization.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	g := &grants{reviews: api.SelfSubjectAccessReviews(), listed: sets.List(sets.New(listed...))}
	return g, g.load(ctx)
}

func (g *grants) load(ctx context.Context) (err error) {
	g.granted, err = g.ask(ctx)
	if err != nil {
		return err
	}
	if len(g.granted) == 0 {
		return fmt.Errorf("this account has a Role in none of --watch-namespaces (%s); see that they exist, and run helm upgrade", problem.List(g.listed))
	}
	if missing := sets.New(g.listed...).Delete(g.granted...); missing.Len() > 0 {
		log.Log.Info("Leaving out namespaces in which this account has no Role", "namespaces", sets.List(missing))
	}
	return nil
}

// ask tries one right that the starter's Role and the worker's both have.
func (g *grants) ask(ctx context.Context) ([]string, error) {
	var granted []string
	for _, namespace := range g.listed {
		listPools := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: v1alpha1.GroupVersion.Group, Resource: "vsphereagentpools"}
		question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: listPools}}
		answer, err := g.reviews.Create(ctx, question, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("asking the API server whether this account may use the namespace %s: %w", namespace, err)
		}
		if answer.Status.Allowed {
			granted = append(granted, namespace)
		}
	}
	return granted, nil
}

func (*grants) NeedLeaderElection() bool { return false }

// Start ends the process when the grants change, because caches are set up only at the start.
func (g *grants) Start(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, grantWatchInterval, false, func(ctx context.Context) (bool, error) { return false, g.check(ctx) })
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// check takes a failed review for no news.
func (g *grants) check(ctx context.Context) error {
	now, err := g.ask(ctx)
	if err != nil || slices.Equal(now, g.granted) {
		return nil
	}
	changed := sets.New(now...).SymmetricDifference(sets.New(g.granted...))
	return fmt.Errorf("this account has gained or lost its Role in %s; start this process again to follow that", problem.List(sets.List(changed)))
}
