package status

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Now is the time as the API server will store it.
func Now() *metav1.Time { return new(metav1.Now().Rfc3339Copy()) }

// VMName is the name that a VsphereAgent's VM has, or will have.
func VMName(va *v1alpha1.VsphereAgent) string {
	return cmp.Or(va.Status.VM.Name, strings.TrimSpace(va.Annotations[v1alpha1.AnnotationVMName]), va.Name)
}

// Writer changes status, and records an Event for each condition that changes.
type Writer struct {
	Client client.Client
	// Events may be nil.
	Events record.EventRecorder
}

var onConflict = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 0.5}

// update applies change to a copy of seen and writes it with seen's resourceVersion. After a conflict
// it does the same with the latest version, so a check inside change holds at the instant of the write.
func update[T client.Object](ctx context.Context, c client.Client, seen T, change func(T) error, write func(before, after T) error) (T, error) {
	uid, first := seen.GetUID(), true
	err := retry.RetryOnConflict(onConflict, func() error {
		if !first {
			latest := reflect.New(reflect.TypeOf(seen).Elem()).Interface().(T)
			if err := c.Get(ctx, client.ObjectKeyFromObject(seen), latest); err != nil {
				return err
			}
			if latest.GetUID() != uid {
				return apierrors.NewNotFound(schema.GroupResource{Group: v1alpha1.GroupVersion.Group}, seen.GetName())
			}
			seen = latest
		}
		first = false
		changed := seen.DeepCopyObject().(T)
		if err := change(changed); err != nil {
			return err
		}
		if err := write(seen, changed); err != nil {
			return err
		}
		seen = changed
		return nil
	})
	return seen, err
}

// Patch changes any object's metadata or spec. Fields that the Go type lacks are not touched.
func Patch[T client.Object](ctx context.Context, c client.Client, seen T, change func(T) error) (T, error) {
	return update(ctx, c, seen, change, func(before, after T) error {
		if equality.Semantic.DeepEqual(before, after) {
			return nil
		}
		return c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

// Pool changes a pool's status and returns the pool as written. Nothing is written if nothing changed.
func (w Writer) Pool(ctx context.Context, seen *v1alpha1.VsphereAgentPool, change func(*v1alpha1.VsphereAgentPool) error) (*v1alpha1.VsphereAgentPool, error) {
	return update(ctx, w.Client, seen, change, func(before, after *v1alpha1.VsphereAgentPool) error {
		settlePool(after)
		if equality.Semantic.DeepEqual(before.Status, after.Status) {
			return nil
		}
		if err := w.Client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		w.announce(after, before.Status.Conditions, after.Status.Conditions)
		return nil
	})
}

// VM is Pool for a VsphereAgent.
func (w Writer) VM(ctx context.Context, seen *v1alpha1.VsphereAgent, change func(*v1alpha1.VsphereAgent) error) (*v1alpha1.VsphereAgent, error) {
	return update(ctx, w.Client, seen, change, func(before, after *v1alpha1.VsphereAgent) error {
		settleVM(after)
		if equality.Semantic.DeepEqual(before.Status, after.Status) {
			return nil
		}
		after.ManagedFields = nil // the server keeps its own
		if err := w.Client.Status().Update(ctx, after); err != nil {
			return err
		}
		w.announce(after, before.Status.Conditions, after.Status.Conditions)
		return nil
	})
}

var (
	derived  = []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled}
	warnings = []string{v1alpha1.ConditionSelectorOverlap, v1alpha1.ConditionStrayVMs}
	// expected are False for a good reason, or for one that another condition warns of.
	expected = []string{"Provisioning", "Blocked", "DemandUnknown"}
)

func (w Writer) announce(object client.Object, before, after []metav1.Condition) {
	for _, c := range after {
		old := Conditions{list: &before}.Get(c.Type)
		if w.Events == nil || c.Status == metav1.ConditionUnknown || slices.Contains(derived, c.Type) || (old.Status == c.Status && old.Reason == c.Reason) {
			continue
		}
		kind := corev1.EventTypeNormal
		if (c.Status == metav1.ConditionFalse && !slices.Contains(expected, c.Reason)) || slices.Contains(warnings, c.Type) {
			kind = corev1.EventTypeWarning
		}
		w.Events.Event(object, kind, c.Reason, c.Message)
	}
}
