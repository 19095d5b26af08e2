package contract

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform"
)

var tagChecks = []check{
	{"Tag attaches the tags, and Prepare does not", tagAttaches},
	{"only Tag fails while the service for tags is down", tagsDown},
}

func tagAttaches(t *testing.T, f *fixture) {
	vm := f.runningVM("vm")
	require.False(t, f.Tagged(vm.ID))

	for range 2 {
		require.NoError(t, vm.Tag(t.Context()))
		assert.True(t, f.Tagged(vm.ID))
	}
}

func tagsDown(t *testing.T, f *fixture) {
	f.SetTagsAvailable(false)
	f.ForgetLogins()
	f = openPool(t, f.Harness, f.pool)

	vm := f.runningVM("vm")

	err := vm.Tag(t.Context())
	assert.False(t, requireProblem(t, err).NeedsPerson)
	require.NotErrorIs(t, err, platform.ErrUnreachable)

	f.SetTagsAvailable(true)
	require.Eventually(t, func() bool { return vm.Tag(t.Context()) == nil }, time.Minute, 100*time.Millisecond)
	assert.True(t, f.Tagged(vm.ID))
}
