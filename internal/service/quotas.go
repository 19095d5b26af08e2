package service

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// quotaWatch ends the process when PoolQuotas become readable or stop being so, because caches are set up only at the start.
type quotaWatch struct {
	api      metadata.Interface
	followed bool
}

// followQuotas adds PoolQuotas to the scheme, if the hub has their CRD and the account may read them. A role that is
// kept by hand may not know of them yet, and a cache that can never fill would stop every pool.
func followQuotas(ctx context.Context, config *rest.Config, scheme *runtime.Scheme) (quotaWatch, error) {
	watch := quotaWatch{api: metadata.NewForConfigOrDie(config)}
	err := watch.list(ctx)
	switch {
	case err == nil:
		watch.followed = true
		hub.AddQuotas(scheme)
	case apierrors.IsForbidden(err):
		log.Log.Error(err, "No PoolQuota is enforced; let the worker read them, or pass --quotas=false")
	case !apierrors.IsNotFound(err):
		return watch, err
	}
	return watch, nil
}

func (w quotaWatch) list(ctx context.Context) error {
	_, err := w.api.Resource(v1alpha1.GroupVersion.WithResource("poolquotas")).List(ctx, metav1.ListOptions{Limit: 1})
	return err
}

func (quotaWatch) NeedLeaderElection() bool { return false }

func (w quotaWatch) Start(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, kindWatchInterval, false, func(ctx context.Context) (bool, error) {
		err := w.list(ctx)
		absent := apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
		return (w.followed && absent) || (!w.followed && err == nil), nil
	})
	if wait.Interrupted(err) {
		return nil
	}
	return errors.New("the CRD of PoolQuotas or the right to read them has come or gone; start this process again to follow that")
}
