package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

const approvalID = "pool/demo/workers/vm-1/approve"

var (
	idleApproval = activities.Task{Kind: KindApprove, VM: "vm-1", UID: "uid-1"}
	dueApproval  = activities.Task{Kind: KindApprove, VM: "vm-1", UID: "uid-1", Due: true}
)

func TestPoolStartsEachChildOnceByItsID(t *testing.T) {
	deadline := startTime.Add(time.Hour)
	plan := planOf(
		activities.Task{Kind: KindProvision, VM: "a", UID: "uid-a", Due: true},
		activities.Task{Kind: KindApprove, VM: "b", UID: "uid-b", Deadline: deadline},
		activities.Task{Kind: KindRelease, VM: "c", UID: "uid-c", Due: true, Why: "*Surplus*"},
	)
	plan.RefreshISO = true
	env := newPoolEnvironment(t, plan)
	env.signalAt(SignalPoolChanged, seconds(5, 60)...)

	env.runFor(2 * time.Minute)

	require.Equal(t, seconds(0, 5, 60), env.timesOf("PlanPool"))
	require.Equal(t, []string{
		"pool/demo/workers/a/provision", "pool/demo/workers/b/approve", "pool/demo/workers/c/release", "pool/demo/workers/iso",
	}, env.startedIDs())
	vm := func(name string) activities.VMRef {
		return activities.VMRef{Pool: testPool, Name: name, UID: "uid-" + name}
	}
	for index, want := range []childStart{
		{workflow: "ProvisionVM", input: VMInput{VM: vm("a"), Due: true}},
		{workflow: "ApproveAgent", input: VMInput{VM: vm("b"), Deadline: deadline}},
		{workflow: "ReleaseVM", input: VMInput{VM: vm("c"), Due: true}},
		{workflow: "RefreshISO", input: testPool},
	} {
		start := env.starts[index]
		assert.Equal(t, want.workflow, start.workflow)
		assert.Equal(t, want.input, start.input)
		assert.Equal(t, enums.PARENT_CLOSE_POLICY_ABANDON, start.options.ParentClosePolicy, want.workflow)
		assert.Equal(t, enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE, start.options.WorkflowIDReusePolicy, want.workflow)
		assert.Zero(t, start.options.TypedSearchAttributes.Size(), "a search attribute that is not registered blocks the workflow")
	}
	assert.Equal(t, `Release the VM c \(\*Surplus\*\)`, env.starts[2].options.StaticSummary)
}

func TestChildrenCarrySearchAttributesThatAreRegistered(t *testing.T) {
	plan := planOf(dueApproval)
	plan.RefreshISO = true
	plan.Tasks[0].Machine = "machine-1"
	plan.Tasks[0].FailureDomain = "east"
	plan.Attributes = []string{"PoolforgePool", "PoolforgeVM", "PoolforgeFailureDomain"}
	env := newPoolEnvironment(t, plan)

	env.runFor(time.Minute)

	require.Len(t, env.starts, 2)
	pool := temporal.NewSearchAttributeKeyKeyword("PoolforgePool").ValueSet("demo/workers")
	vm := temporal.NewSearchAttributeKeyKeyword("PoolforgeVM").ValueSet("vm-1")
	domain := temporal.NewSearchAttributeKeyKeyword("PoolforgeFailureDomain").ValueSet("east")
	assert.Equal(t, temporal.NewSearchAttributes(pool, vm, domain), env.starts[0].options.TypedSearchAttributes)
	assert.Equal(t, temporal.NewSearchAttributes(pool), env.starts[1].options.TypedSearchAttributes)
}

func TestCancellingThePoolLeavesItsChildrenRunning(t *testing.T) {
	env := newPoolEnvironment(t, planOf(dueApproval))
	// The test environment stops with the workflow, so this one lingers until a cancellation would have arrived.
	lingering := func(ctx workflow.Context, in PoolInput) error {
		cancelled := PoolWorkflow(ctx, in)
		detached, _ := workflow.NewDisconnectedContext(ctx)
		assert.NoError(t, workflow.Sleep(detached, time.Minute))
		return cancelled
	}

	env.runWorkflowFor(time.Minute, lingering, PoolInput{Pool: testPool})

	assert.Len(t, env.starts, 1)
	assert.Zero(t, env.cancelledChildren)
}

func TestRunningChildIsSignalledOnlyOnceItHasWork(t *testing.T) {
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(idleApproval), planOf(dueApproval))
	env.signalAt(SignalPoolChanged, seconds(60, 120)...)

	env.runFor(3 * time.Minute)

	assert.Equal(t, seconds(0), env.startTimes())
	assert.Equal(t, lookAgainAt(approvalID, 2*time.Minute), env.signals)
}

func TestChildOfAnEarlierRunIsSignalledAndLookedAfterWhileItHasWork(t *testing.T) {
	afterEarlierRun := func(ctx workflow.Context, in PoolInput) error {
		options := workflow.ChildWorkflowOptions{WorkflowID: approvalID}
		earlier := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), "ApproveAgent", VMInput{})
		if err := earlier.GetChildWorkflowExecution().Get(ctx, nil); err != nil {
			return err
		}
		return PoolWorkflow(ctx, in)
	}
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(dueApproval), planOf(dueApproval), planOf())
	env.signalAt(SignalPoolChanged, time.Minute)

	env.runWorkflowFor(time.Hour, afterEarlierRun, PoolInput{Pool: testPool})

	assert.Equal(t, lookAgainAt(approvalID, time.Minute), env.signals)
	assert.Equal(t, seconds(0, 60, 90, 120), env.timesOf("PlanPool"), "nobody reports the end of such a child")
}

func TestAVMThatIsGivenUpHasItsWaitingChildDismissed(t *testing.T) {
	givenUp := planOf(activities.Task{Kind: KindRelease, VM: "vm-1", Due: true})
	givenUp.Dismissals = []activities.Dismissal{{Kind: KindApprove, VM: "vm-1"}}
	env := newPoolEnvironment(t, planOf(idleApproval), givenUp)
	env.signalAt(SignalPoolChanged, time.Minute)

	env.runFor(2 * time.Minute)

	assert.Equal(t, []string{approvalID, "pool/demo/workers/vm-1/release"}, env.startedIDs())
	assert.Equal(t, lookAgainAt(approvalID, time.Minute), env.signals)
}

func TestWhenTheEndOfAChildLeadsToAnotherPlan(t *testing.T) {
	refresh := planOf()
	refresh.RefreshISO = true
	for name, test := range map[string]struct {
		plan      activities.PlanResult
		outcome   activities.Outcome
		err       error
		wantPlans []time.Duration
	}{
		"a VM's child is done":           {plan: planOf(dueApproval), outcome: done, wantPlans: seconds(0, 100)},
		"a VM's child stops":             {plan: planOf(dueApproval), outcome: stopped, wantPlans: seconds(0, 11)},
		"a VM's child fails":             {plan: planOf(dueApproval), err: errPermanent, wantPlans: seconds(0, 11)},
		"a child that only waited fails": {plan: planOf(idleApproval), err: errPermanent, wantPlans: seconds(0)},
		"RefreshISO is done":             {plan: refresh, outcome: done, wantPlans: seconds(0, 10)},
	} {
		t.Run(name, func(t *testing.T) {
			env := newPoolEnvironment(t, test.plan, planOf())
			env.childTakes = 10 * time.Second
			env.childOutcome = test.outcome
			env.childError = test.err

			env.runFor(time.Hour)

			assert.Equal(t, test.wantPlans, env.timesOf("PlanPool"))
		})
	}
}

func TestPoolContinuesAsNewAfterAReset(t *testing.T) {
	before, after := planOf(dueApproval), planOf(dueApproval)
	before.RunID = "first run"
	after.RunID = "reset run"
	env := newPoolEnvironment(t, before, after)
	env.signalAt(SignalPoolChanged, time.Minute)

	env.runToContinueAsNew()

	assert.Equal(t, time.Minute, env.elapsed())
}

func TestASignalDoesNotOvertakeTheStartOfItsChild(t *testing.T) {
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(dueApproval))
	env.startTakes = 7 * time.Second
	env.signalAt(SignalPoolChanged, 3*time.Second)

	env.runFor(time.Minute)

	assert.Equal(t, lookAgainAt(approvalID, 7*time.Second), env.signals)
}

func TestPoolContinuesAsNewWhenSignalsKeepMissingARunningChild(t *testing.T) {
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(dueApproval))
	env.signalsFail = true
	env.signalAt(SignalPoolChanged, time.Minute)

	env.runToContinueAsNew()

	assert.Equal(t, lookAgainAt(approvalID, seconds(60, 70, 80)...), env.signals)
}
