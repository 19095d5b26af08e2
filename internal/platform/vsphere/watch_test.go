package vsphere_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform/contract"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const waitCall = "soap WaitForUpdatesEx"

func (s *site) foreign(name string) vcenter.VM {
	s.t.Helper()
	vm, err := s.CreateVM(s.t.Context(), vcenter.ForeignVM{Name: name, PowerOn: true})
	s.must(err)
	return vm
}

// waitingWatch returns a watch that has reported one VM, and sits in its long poll.
func (h *harness) waitingWatch() *contract.Watcher {
	h.t.Helper()
	h.site.foreign("vm")
	watcher := contract.StartWatch(h.t, h.Open("workers"))
	watcher.CatchUp()
	require.Eventually(h.t, func() bool { return h.site.Calls()[waitCall] == 2 }, 20*time.Second, 10*time.Millisecond)
	return watcher
}

func TestWatchCleansUpAndNeedsNoPrivilege(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.site.SetAccount(nil)
	watcher := h.waitingWatch()

	require.ErrorIs(t, watcher.Stop(), context.Canceled)

	assert.Zero(t, h.site.OpenWatches())
	assert.Equal(t, 1, h.site.Calls()["soap DestroyView"])
	assert.Empty(t, h.site.Denied())
}

func TestWatchEndsWithItsLoginAndWorksAgain(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	watcher := h.waitingWatch()

	h.site.must(h.site.ExpireSOAPSessions(t.Context()))

	err := watcher.Ended()
	assertProblem(t, err, "VCenterError", "watching the VMs")
	assert.False(t, problem.Of(err).NeedsPerson)
	assert.Len(t, contract.StartWatch(t, h.Open("workers")).CatchUp(), 1)
	assert.Equal(t, 2, h.site.Calls()["soap Login"])
}

func TestWatchEndsWhenTheSecretIsRotated(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	watcher := h.waitingWatch()

	h.site.SetCredentials("another", "password")
	rotated := h.Open("workers")

	assertProblem(t, watcher.Ended(), "SessionClosed")
	require.Eventually(t, func() bool { return h.site.OpenWatches() == 0 }, 20*time.Second, 10*time.Millisecond)
	assert.Len(t, contract.StartWatch(t, rotated).CatchUp(), 1)
}

func TestWatchDoesNotHoldUpAClose(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	watcher := h.waitingWatch()

	h.site.Close()

	// The wait is cancelled or its connection is cut, whichever comes first.
	assert.Contains(t, []string{"VCenterError", "VCenterUnreachable"}, problem.Of(watcher.Ended()).Reason)
}

func TestWatchDestroysWhatAnOutageLeftBehind(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	watcher := h.waitingWatch()
	h.SetReachable(false)
	require.Error(t, watcher.Ended())
	h.SetReachable(true)
	require.Equal(t, 1, h.site.OpenWatches())

	contract.StartWatch(t, h.Open("workers")).CatchUp()

	assert.Equal(t, 1, h.site.OpenWatches())
	assert.Equal(t, 1, h.site.Calls()["soap DestroyView"])
}

func TestWatchSeesRecoveries(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	h := newHarness(t)
	asked := h.site.foreign("asked")
	unreadable := h.site.foreign("unreadable")
	annotated := h.site.foreign("annotated")
	renamed := h.site.foreign("renamed")
	h.site.Ask(asked, "Go on?", "button.yes")
	h.site.must(h.site.SetConnectionState(ctx, unreadable, types.VirtualMachineConnectionStateInaccessible))
	watcher := contract.StartWatch(t, h.Open("workers"))
	watcher.CatchUp()

	// Notes beside the marker are no change, and the watcher would fail the test for one.
	h.AddNote(annotated.Ref.Value, "do not touch")
	h.site.must(h.site.Object(asked).Answer(ctx, "other", "0"))
	h.site.must(h.site.SetConnectionState(ctx, unreadable, types.VirtualMachineConnectionStateConnected))
	h.site.must(h.site.Rename(ctx, renamed, "new name"))

	seen := watcher.CatchUp()
	assert.NoError(t, seen[asked.Ref.Value].Trouble)
	assert.Equal(t, unreadable.UUID, seen[unreadable.Ref.Value].BIOSUUID)
	assert.Equal(t, "new name", seen[renamed.Ref.Value].Name)
}

func TestWatchGathersABurstAndReadsEveryPage(t *testing.T) {
	t.Parallel()
	// This is more than the sandbox puts in one answer.
	const count = 101
	h := newHarness(t)
	began := time.Now()
	watcher := contract.StartWatch(t, h.Open("workers"))
	for i := range count {
		_, err := h.site.CreateVM(t.Context(), vcenter.ForeignVM{Name: fmt.Sprint("vm-", i)})
		h.site.must(err)
	}
	watcher.CatchUp()
	require.Error(t, watcher.Stop())
	assert.LessOrEqual(t, h.site.Calls()[waitCall], int(time.Since(began).Seconds())+2)

	assert.Len(t, contract.StartWatch(t, h.Open("workers")).CatchUp(), count)
}

func TestLoginHoldsNoSecret(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	username, password := h.site.Credentials()

	login := h.Open("workers").Login()

	assert.NotContains(t, login, username)
	assert.NotContains(t, login, password)
}
