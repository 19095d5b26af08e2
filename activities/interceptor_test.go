package activities

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

func TestAFailureThatLastsIsLeftToTheWorkflowsBackOff(t *testing.T) {
	outage := problem.Problem{Reason: "Unreachable"}
	for name, test := range map[string]struct {
		input   any
		failure problem.Problem
		attempt int32
		lasts   bool
	}{
		"a short outage":           {VMRef{}, outage, quickAttempts - 1, false},
		"a long outage":            {VMRef{}, outage, quickAttempts, true},
		"a missing privilege":      {VMRef{}, problem.Problem{Reason: "NoPermission", NeedsPerson: true}, 1, true},
		"a full datastore":         {VMRef{}, problem.Problem{Reason: platform.ReasonNoCapacity}, 1, true},
		"an image service is down": {PoolRef{}, outage, quickAttempts, true},
		"a plan":                   {PlanInput{}, outage, 10 * quickAttempts, false},
	} {
		options := retryOptions(test.input, test.failure, test.attempt)
		_, lasts := LastingFailure(temporal.NewApplicationErrorWithOptions("", test.failure.Reason, options))

		assert.Equal(t, test.lasts, lasts, name)
		assert.Equal(t, test.lasts, options.NonRetryable, name)
	}
}
