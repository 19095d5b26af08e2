package activities

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// each runs work for 0 to n-1, a few at a time, and returns the first error.
func each(n int, work func(int) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// liveMembers lists by label, which enrol has put on every cached member that is not being deleted.
func (p *pass) liveMembers(ctx context.Context, cached []*vmResource) ([]*vmResource, error) {
	var list v1alpha1.VsphereAgentList
	label := observe.LabelValue(p.Pool.Name)
	if err := p.Hub.Live.List(ctx, &list, client.InNamespace(p.Pool.Namespace), client.MatchingLabels{v1alpha1.LabelPool: label}); err != nil {
		return nil, err
	}
	// One that only the cache knows still counts: a list that is wrongly empty must not double the pool.
	members, listed := membersOf(&list, p.in.Pool), map[string]bool{}
	for _, va := range members {
		listed[va.Name] = true
	}
	return append(members, slices.DeleteFunc(cached, func(va *vmResource) bool { return listed[va.Name] })...), nil
}

// enrol gives the finalizer, the label and the owner to VsphereAgents that were made by hand or restored.
func (p *pass) enrol(ctx context.Context, pool *poolResource, members []*vmResource) ([]*vmResource, error) {
	err := each(len(members), func(i int) error {
		va := members[i]
		if va.DeletionTimestamp != nil || (metav1.IsControlledBy(va, pool) && va.Labels[v1alpha1.LabelPool] == observe.LabelValue(pool.Name) &&
			controllerutil.ContainsFinalizer(va, v1alpha1.FinalizerAgent)) {
			return nil
		}
		enrolled, err := status.Patch(ctx, p.Hub.Live, va, func(va *vmResource) error {
			if va.DeletionTimestamp != nil {
				return nil
			}
			// One that has the annotation but has lost its owner was restored, and may have a VM that it does not record.
			if va.Annotations[v1alpha1.AnnotationPoolUID] == string(pool.UID) && !metav1.IsControlledBy(va, pool) {
				va.Annotations[v1alpha1.AnnotationPoolUID] = "restored"
			}
			if len(va.Finalizers) == 0 && va.Status.VM.BIOSUUID == "" && va.Annotations[v1alpha1.AnnotationPoolUID] == "" {
				metav1.SetMetaDataAnnotation(&va.ObjectMeta, v1alpha1.AnnotationManual, "true")
				metav1.SetMetaDataAnnotation(&va.ObjectMeta, v1alpha1.AnnotationPoolUID, string(pool.UID))
			}
			belongTo(pool, va)
			return nil
		})
		members[i] = enrolled
		if apierrors.IsNotFound(err) {
			members[i] = nil
		}
		return client.IgnoreNotFound(err)
	})
	return slices.DeleteFunc(members, func(va *vmResource) bool { return va == nil }), err
}

func belongTo(pool *poolResource, va *vmResource) {
	const kind = "VsphereAgentPool"
	va.OwnerReferences = append(
		slices.DeleteFunc(va.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == kind || (o.Controller != nil && *o.Controller) }),
		*metav1.NewControllerRef(pool, v1alpha1.GroupVersion.WithKind(kind)))
	metav1.SetMetaDataLabel(&va.ObjectMeta, v1alpha1.LabelPool, observe.LabelValue(pool.Name))
	controllerutil.AddFinalizer(va, v1alpha1.FinalizerAgent)
}

// memberName derives a name from a serial number, so that two attempts at one plan collide instead of adding up.
func memberName(pool *poolResource, serial int64) string {
	const letters = "bcdfghjklmnpqrstvwxz2456789" // no vowels, no words
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", pool.UID, serial))
	suffix := make([]byte, 4)
	for i := range suffix {
		suffix[i] = letters[int(sum[i])%len(letters)]
	}
	return observe.NamePrefix(pool) + "-" + string(suffix)
}

// createMembers creates the plan's VsphereAgents, and returns those that exist now.
func (p *pass) createMembers(ctx context.Context) []*vmResource {
	taken := map[string]bool{}
	for _, member := range p.Members {
		taken[member.Resource.Name] = true
	}
	var wanted []*vmResource
	serial := p.nextSerial
	for ; len(wanted) < len(p.plan.Create); serial++ {
		va := &vmResource{Spec: v1alpha1.VsphereAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: p.Pool.Name}}}
		va.Namespace, va.Name = p.Pool.Namespace, memberName(p.Pool, serial)
		if taken[va.Name] {
			continue
		}
		taken[va.Name] = true
		va.Annotations = map[string]string{v1alpha1.AnnotationPoolUID: string(p.Pool.UID)}
		if domain := p.plan.Create[len(wanted)]; domain != "" {
			va.Annotations[v1alpha1.AnnotationFailureDomain] = domain
		}
		belongTo(p.Pool, va)
		wanted = append(wanted, va)
	}
	created := make([]*vmResource, len(wanted))
	err := each(len(wanted), func(i int) (err error) {
		if err = p.Hub.Live.Create(ctx, wanted[i]); err == nil {
			created[i] = wanted[i]
		} else if apierrors.IsAlreadyExists(err) {
			created[i], err = hub.Get[vmResource](ctx, p.Hub.Live, client.ObjectKeyFromObject(wanted[i]))
		}
		return err
	})
	if err != nil {
		// The serial stays: a request that only lost its reply must meet its own name again.
		p.failure = fmt.Errorf("creating a VsphereAgent failed: %w", err)
	} else {
		p.nextSerial = serial
	}
	created = slices.DeleteFunc(created, func(va *vmResource) bool { return va == nil || va.Spec.PoolRef.Name != p.Pool.Name })
	if len(created) > 0 {
		var names []string
		for _, va := range created {
			names = append(names, va.Name)
		}
		p.Status.Events.Event(p.Pool, corev1.EventTypeNormal, "CreatingVMs", "creating "+problem.List(names))
	}
	return created
}

// reportPoolless tells VsphereAgents that their pool is missing. Without it there are no credentials, so VMs stay.
func (a *Activities) reportPoolless(ctx context.Context, ref PoolRef) error {
	members, err := a.members(ctx, ref)
	if err != nil {
		return err
	}
	return each(len(members), func(i int) error {
		_, err := a.Status.VM(ctx, members[i], func(va *vmResource) error {
			if va.Status.VM.Phase == "" {
				status.SetState(va, plan.Initial)
			}
			status.OfVM(va).False(v1alpha1.ConditionAgentUsable, "PoolNotFound",
				fmt.Sprintf("spec.poolRef: there is no VsphereAgentPool %s; create it, and it takes this VsphereAgent in", ref))
			return nil
		})
		return client.IgnoreNotFound(err)
	})
}
