package starter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAPageWaitsLongerAmongManyButNeverOverFiveMinutes(t *testing.T) {
	assert.Equal(t, 3*time.Second, pageWait(1, false))
	assert.Equal(t, 50*time.Second, pageWait(500, false))
	assert.Equal(t, 30*time.Second, pageWait(1, true))
	assert.Equal(t, 5*time.Minute, pageWait(100_000, true))
}
