package status

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

// Now is the time as the API server will store it.
func Now() *metav1.Time { return new(metav1.Now().Rfc3339Copy()) }

// Writer changes status, and records an Event for each condition that changes.
type Writer struct {
	Client client.Client
	Events record.EventRecorder
}

// Pool changes a pool's status and returns the pool as written. A check inside change holds at the instant of the
// write, because a conflict repeats it on the latest version.
func (w Writer) Pool(ctx context.Context, seen *hub.Pool, change func(*hub.Pool) error) (*hub.Pool, error) {
	before, after, err := seen.PatchStatus(ctx, w.Client, func(pool *hub.Pool) error {
		if err := change(pool); err != nil {
			return err
		}
		derivePoolReady(pool)
		return nil
	})
	if err == nil {
		w.announce(after.Object, OfPool(before), after.Status.Conditions)
	}
	return after, err
}

// VM is Pool for the record of a VM.
func (w Writer) VM(ctx context.Context, seen *hub.Member, change func(*hub.Member) error) (*hub.Member, error) {
	before, after, err := seen.UpdateStatus(ctx, w.Client, func(member *hub.Member) error {
		if err := change(member); err != nil {
			return err
		}
		if member.Status.VM.Phase == "" {
			SetState(member, plan.Initial)
		}
		member.Status.ObservedGeneration = member.Generation
		deriveVMReady(member)
		return nil
	})
	if err == nil {
		w.announce(after.Object, OfVM(before), after.Status.Conditions)
	}
	return after, err
}

// WarnOfLeftovers names something that stays on the platform and that no status will remember. The log has it too,
// because a namespace that is being deleted takes no Events.
func (w Writer) WarnOfLeftovers(ctx context.Context, pool *hub.Pool, reason, message string) {
	w.Events.Event(pool.Object, corev1.EventTypeWarning, reason, message)
	log.FromContext(ctx).Info("Left on the platform", "pool", pool.Key().String(), "reason", reason, "message", message)
}

var (
	// derivedConditions only repeat others, so they get no Event.
	derivedConditions = []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled}
	// warningConditions are bad news when they are True.
	warningConditions = []string{
		v1alpha1.ConditionSelectorOverlap, v1alpha1.ConditionStrayVMs, v1alpha1.ConditionUpkeepFailing, v1alpha1.ConditionAutoApproval,
		v1alpha1.ConditionAddressClash, v1alpha1.ConditionInvalidSchedule,
	}
	// expectedReasons make a condition False for a good cause, or for one that another condition warns of.
	expectedReasons = []string{plan.ReasonProvisioning, "Blocked", "DemandUnknown"}
)

func (w Writer) announce(object client.Object, before Conditions, after []metav1.Condition) {
	for _, condition := range after {
		old := before.Get(condition.Type)
		unchanged := old.Status == condition.Status && old.Reason == condition.Reason
		if unchanged || condition.Status == metav1.ConditionUnknown || slices.Contains(derivedConditions, condition.Type) {
			continue
		}
		w.Events.Event(object, eventType(condition), condition.Reason, condition.Message)
	}
}

func eventType(condition metav1.Condition) string {
	failed := condition.Status == metav1.ConditionFalse && !slices.Contains(expectedReasons, condition.Reason)
	if failed || slices.Contains(warningConditions, condition.Type) {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}
