package verify

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRetryGivesUpAfterHalfAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("no answer")
		began := time.Now()

		err := newTestRun().retry(t.Context(), func(context.Context) error { return failure })

		assert.ErrorIs(t, err, failure)
		assert.Equal(t, 31500*time.Millisecond, time.Since(began))
	})
}

func TestRetryDoesNotTakeAnEndedContextForSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	failure := errors.New("no answer")

	assert.ErrorIs(t, newTestRun().retry(ctx, func(context.Context) error { return failure }), failure)
}
