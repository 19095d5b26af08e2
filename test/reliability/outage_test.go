package reliability

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/workflows"
)

const uploads = "datastore PUT"

// transferRetried waits until Temporal has timed out the first attempt at the ISO transfer, and the next is in that state.
func (s *site) transferRetried(state enums.PendingActivityState) {
	s.T.Helper()
	s.Until("the retry of the transfer is "+state.String(), func() bool {
		run, err := s.temporal.Describe(s.T.Context(), workflows.ISOID(s.ref()), "")
		s.Must(err)
		return len(run.PendingActivities) == 1 && run.PendingActivities[0].Attempt > 1 && run.PendingActivities[0].State == state
	})
}

func (s *site) isoWorkflowEnds() enums.WorkflowExecutionStatus {
	s.T.Helper()
	var state enums.WorkflowExecutionStatus
	s.Until("RefreshISO has ended", func() bool {
		_, state = s.run(workflows.ISOID(s.ref()))
		return state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	})
	return state
}

func TestUploadOutlastsAnOutageOfTemporal(t *testing.T) {
	s := newSite(t)
	uploading := s.holdAfter("PUT")
	s.Apply(nil)
	uploading.await()

	s.product.Temporal.Interrupt()
	s.transferRetried(enums.PENDING_ACTIVITY_STATE_SCHEDULED)
	s.launch("worker")
	s.transferRetried(enums.PENDING_ACTIVITY_STATE_STARTED)
	s.Must(s.product.Temporal.Resume())
	s.Until("the first attempt has learnt that it timed out", func() bool {
		return s.product.Temporal.Calls()["DescribeWorkflowExecution"] > 0 || s.VCenter.Calls()[uploads] > 1
	})
	uploading.open()

	assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, s.isoWorkflowEnds())
	s.exact(0)
	s.activeISOIsWhole()
	assert.Equal(t, 1, s.VCenter.Calls()[uploads])
	assert.EqualValues(t, 1, s.Image.Stats().Downloads)
}

// Each upload hangs, so only its end can let another begin.
func TestUploadEndsWithItsWorkflowOrItsWorker(t *testing.T) {
	s := newSite(t)
	id := workflows.ISOID(s.ref())
	uploading := s.holdAfter("PUT")
	s.Apply(nil)
	for _, end := range []func(){
		func() { s.Must(buttons["cancel"](s, id)) },
		func() { s.Must(buttons["terminate"](s, id)) },
		func() {
			code, err := s.product.Stop()
			s.Must(err)
			require.Zero(t, code)
			s.restart()
		},
	} {
		uploading.await()
		uploading = s.holdAfter("PUT")
		end()
	}
	uploading.await()
	uploading.open()
	s.exact(0)
	s.activeISOIsWhole()
	assert.Equal(t, 4, s.VCenter.Calls()[uploads])
}

func TestPoolSaysWhatTemporalIsShortOf(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cause   enums.ResourceExhaustedCause
		reason  string
		stalled bool
	}{
		{enums.RESOURCE_EXHAUSTED_CAUSE_APS_LIMIT, "TemporalBusy", false},
		{enums.RESOURCE_EXHAUSTED_CAUSE_PERSISTENCE_STORAGE_LIMIT, "TemporalLimitReached", true},
	} {
		t.Run(c.cause.String(), func(t *testing.T) {
			s := newSite(t)
			s.product.Temporal.Exhaust("SignalWithStartWorkflowExecution", c.cause)
			s.Apply(nil)
			s.Until("the pool reports", func() bool {
				return meta.IsStatusConditionFalse(s.Current().Status.Conditions, v1alpha1.ConditionWorkflowRunning)
			})
			conditions := s.Current().Status.Conditions
			said := meta.FindStatusCondition(conditions, v1alpha1.ConditionWorkflowRunning)
			require.Equal(t, c.reason, said.Reason, said.Message)
			assert.Contains(t, said.Message, c.cause.String())
			assert.Equal(t, c.stalled, meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled))
			if !c.stalled { // A limit is tried again only after 30 s, by the same code.
				s.product.Temporal.Relieve()
				s.Condition(v1alpha1.ConditionWorkflowRunning, metav1.ConditionTrue, "Signalled")
			}
		})
	}
}
