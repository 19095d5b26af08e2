package starter

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/problem"
)

var workers = activities.PoolRef{Namespace: "clusters", Name: "workers"}

func exhausted(cause enums.ResourceExhaustedCause) error {
	return serviceerror.NewResourceExhausted(cause, "no")
}

// twoMinutesOf refuses every signal for that long. It returns the pauses, and how many refusals went unreported.
func twoMinutesOf(refusal error) (pauses []time.Duration, unreported int) {
	var b backoff
	start := time.Now()
	for now := start; now.Sub(start) < 2*time.Minute; {
		pause, inGrace := b.record(workers, refusal, now)
		pauses = append(pauses, pause)
		if inGrace {
			unreported++
		}
		now = now.Add(pause)
	}
	return pauses, unreported
}

func TestEveryCauseHasItsPaceAndItsReason(t *testing.T) {
	for number := range enums.ResourceExhaustedCause_name {
		cause := enums.ResourceExhaustedCause(number)
		t.Run(cause.String(), func(t *testing.T) {
			pauses, unreported := twoMinutesOf(exhausted(cause))
			first, last := pauses[0], pauses[len(pauses)-1]
			said := problem.Of(explainSignal(exhausted(cause)))
			assert.Contains(t, said.Message, cause.String())
			assert.Less(t, unreported, len(pauses), "whatever lasts is reported")
			switch cause {
			case enums.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW:
				assert.Less(t, last, 2*time.Second)
				assert.Greater(t, unreported, 40)
				assert.Equal(t, "TemporalBusy", said.Reason)
			case enums.RESOURCE_EXHAUSTED_CAUSE_PERSISTENCE_STORAGE_LIMIT, enums.RESOURCE_EXHAUSTED_CAUSE_WORKER_DEPLOYMENT_LIMITS:
				assert.GreaterOrEqual(t, first, checkInterval)
				assert.Zero(t, unreported)
				assert.Equal(t, "TemporalLimitReached", said.Reason)
				assert.True(t, said.NeedsPerson)
			default:
				assert.Less(t, first, 3*time.Second)
				assert.GreaterOrEqual(t, last, checkInterval)
				assert.Positive(t, unreported)
				assert.Equal(t, "TemporalBusy", said.Reason)
			}
		})
	}
}

func TestBackoffHoldsOnePoolUntilAnotherResult(t *testing.T) {
	for _, result := range []error{nil, errors.New("connection refused")} {
		var b backoff
		now := time.Now()
		pause, _ := b.record(workers, exhausted(enums.RESOURCE_EXHAUSTED_CAUSE_APS_LIMIT), now)
		assert.Equal(t, pause, b.remaining(workers, now))
		assert.Zero(t, b.remaining(workers, now.Add(pause)))
		assert.Zero(t, b.remaining(activities.PoolRef{Namespace: "clusters", Name: "other"}, now))

		pause, inGrace := b.record(workers, result, now)
		assert.Zero(t, pause)
		assert.False(t, inGrace)
		assert.Empty(t, b.pools)
	}
}

func TestADelayThatTemporalAsksForIsKeptAndReported(t *testing.T) {
	answer, err := status.New(codes.ResourceExhausted, "no").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Minute)})
	require.NoError(t, err)
	var b backoff
	pause, inGrace := b.record(workers, serviceerror.FromStatus(answer), time.Now())
	assert.Equal(t, time.Minute, pause)
	assert.False(t, inGrace)
}
