package workflows

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

func TestAnEventsSummaryIsPlainTextOnOneLine(t *testing.T) {
	assert.Equal(t, "3 wait (1 spare): <create> 2", eventSummaryOf("3 wait (1 spare):\n<create> 2"))
}

func TestEverySummaryFitsTemporalsLimit(t *testing.T) {
	for _, character := range []string{"a", "<", `"`, `\`, "\u2028", "😀", "\xff"} {
		text := strings.Repeat(character, 1000)
		for _, summary := range []string{eventSummaryOf(text), summaryOf(text)} {
			payload, err := converter.GetDefaultDataConverter().ToPayload(summary)
			require.NoError(t, err)
			assert.LessOrEqual(t, payload.Size(), 400, "%q", character)
		}
	}
}

// noteReader reads the summaries of side effects, which the test environment does not show.
type noteReader struct {
	interceptor.WorkflowOutboundInterceptorBase
	env *environment
}

func (r *noteReader) SideEffectWithOptions(
	ctx workflow.Context, options workflow.SideEffectOptions, effect func(workflow.Context) any,
) converter.EncodedValue {
	r.env.notes = append(r.env.notes, options.Summary)
	return r.Next.SideEffectWithOptions(ctx, options, effect)
}
