package workflows

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/poolforge/poolforge/activities"
)

// Queue names are spelled out, because running workflows and deployed workers depend on them.
const (
	hubQueue      = "queue"
	platformQueue = "queue-vsphere"
	isoQueue      = "queue-iso"
)

var (
	startTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	testPool  = activities.PoolRef{Namespace: "demo", Name: "workers"}
	testVM    = activities.VMRef{Pool: testPool, Name: "vm-1", UID: "uid-1"}

	done    = activities.Outcome{Result: activities.Done}
	waiting = activities.Outcome{Result: activities.Waiting, Note: "the Machine is draining"}
	stopped = activities.Outcome{Result: activities.Stopped, Note: "no longer wanted"}

	errPermanent = temporal.NewNonRetryableApplicationError("the step broke", "Test", nil)
)

// environment is Temporal's test environment with fake activities. Its clock skips over every wait.
type environment struct {
	*testsuite.TestWorkflowEnvironment
	t *testing.T

	// notes are the lines that the workflow has put into its history.
	notes []string

	// mutex guards calls, because each activity runs on a goroutine of its own.
	mutex sync.Mutex
	calls []call
}

// step is an activity on a task queue.
type step struct{ name, queue string }

// call is one execution of a fake activity.
type call struct {
	step
	at    time.Duration
	input any
}

// slow is a fake activity's reply that takes workflow time to arrive.
type slow struct {
	takes  time.Duration
	result any
}

func newEnvironment(t *testing.T) *environment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := &environment{TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(), t: t}
	env.SetStartTime(startTime)
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{TaskQueue: hubQueue})
	env.SetTestTimeout(30 * time.Second)
	env.intercept()
	return env
}

// fakeActivity registers an activity that gives the replies in order, and then repeats the last.
// A reply is a result, an error or a slow result.
func fakeActivity[Input any](env *environment, name string, replies ...any) {
	fake := func(ctx context.Context, input Input) (any, error) {
		info := activity.GetInfo(ctx)
		earlier := env.record(step{name, info.TaskQueue}, input)
		reply := replies[min(earlier, len(replies)-1)]
		switch reply := reply.(type) {
		case error:
			return nil, reply
		case slow:
			// An activity that blocked would stop the clock, so this one completes asynchronously.
			complete := func() { assert.NoError(env.t, env.CompleteActivity(info.TaskToken, reply.result, nil)) }
			env.RegisterDelayedCallback(complete, reply.takes)
			return nil, activity.ErrResultPending
		default:
			return reply, nil
		}
	}
	env.RegisterActivityWithOptions(fake, activity.RegisterOptions{Name: name})
}

// record notes a call, and returns how often that activity was called before.
func (env *environment) record(executed step, input any) int {
	earlier := len(env.callsOf(executed.name))
	env.mutex.Lock()
	defer env.mutex.Unlock()
	env.calls = append(env.calls, call{step: executed, at: env.elapsed(), input: input})
	return earlier
}

func (env *environment) elapsed() time.Duration { return env.Now().Sub(startTime) }

// steps lists all the activities that were executed, in order.
func (env *environment) steps() []step {
	env.mutex.Lock()
	defer env.mutex.Unlock()
	var steps []step
	for _, call := range env.calls {
		steps = append(steps, call.step)
	}
	return steps
}

func (env *environment) callsOf(name string) []call {
	env.mutex.Lock()
	defer env.mutex.Unlock()
	var calls []call
	for _, call := range env.calls {
		if call.name == name {
			calls = append(calls, call)
		}
	}
	return calls
}

// timesOf lists when an activity was executed.
func (env *environment) timesOf(name string) []time.Duration {
	var times []time.Duration
	for _, call := range env.callsOf(name) {
		times = append(times, call.at)
	}
	return times
}

// inputsOf lists what an activity was given.
func inputsOf[Input any](env *environment, name string) []Input {
	var inputs []Input
	for _, call := range env.callsOf(name) {
		inputs = append(inputs, call.input.(Input))
	}
	return inputs
}

// signalAt sends the workflow a signal without a payload at each of the times.
func (env *environment) signalAt(name string, times ...time.Duration) {
	for _, at := range times {
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(name, nil) }, at)
	}
}

// outcome returns the result of a workflow that must have succeeded.
func (env *environment) outcome() activities.Outcome {
	env.t.Helper()
	require.NoError(env.t, env.GetWorkflowError())
	var outcome activities.Outcome
	require.NoError(env.t, env.GetWorkflowResult(&outcome))
	return outcome
}

// earlyEnds are the two replies with which any step ends its workflow.
var earlyEnds = map[string]any{"stops": stopped, "fails": errPermanent}

// assertEndedWith checks that the workflow passed on a step's reply as its own.
func (env *environment) assertEndedWith(reply any) {
	env.t.Helper()
	if err, failed := reply.(error); failed {
		assert.ErrorContains(env.t, env.GetWorkflowError(), err.Error())
		return
	}
	assert.Equal(env.t, reply, env.outcome())
}

// assertFailedFor checks that the workflow itself failed, with that reason as the error's type.
func (env *environment) assertFailedFor(reason string) {
	env.t.Helper()
	var failure *temporal.ApplicationError
	require.ErrorAs(env.t, env.GetWorkflowError(), &failure)
	assert.Equal(env.t, reason, failure.Type())
}

// details returns what the Web UI shows as the workflow's current details.
func (env *environment) details() string {
	env.t.Helper()
	answer, err := env.QueryWorkflow("__temporal_workflow_metadata")
	require.NoError(env.t, err)
	var metadata sdk.WorkflowMetadata
	require.NoError(env.t, answer.Get(&metadata))
	return metadata.GetCurrentDetails()
}

func seconds(counts ...int) []time.Duration {
	var times []time.Duration
	for _, count := range counts {
		times = append(times, time.Duration(count)*time.Second)
	}
	return times
}
