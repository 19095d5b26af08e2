package vsphere_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/contract"
)

// patientJournal records nothing, and leaves plenty of time to send.
type patientJournal struct{}

func (patientJournal) Intend(context.Context, string, string) (time.Time, error) {
	return time.Now().Add(time.Minute), nil
}

func (patientJournal) Accepted(context.Context, string) {}

// A vCenter with thousands of VMs takes longer to read than a create call may wait.
func TestMakingAVMDoesNotReadTheInventoryAgain(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	h := newHarness(t)
	opened := h.Open("workers")
	before, err := opened.List(ctx, 0)
	require.NoError(t, err)
	// Until it is two seconds old, even a call that wants a fresh inventory would take this one.
	time.Sleep(2 * time.Second)

	id := uuid.NewString()
	_, err = opened.Find(ctx, platform.ByBIOSUUID, id)
	require.NoError(t, err)
	found, err := opened.Check(ctx)
	require.NoError(t, err)
	image := platform.Image{Store: found.ImageStore, Path: "cache/boot.iso"}
	_, err = opened.HasImage(ctx, image, 0)
	require.NoError(t, err)
	wanted := platform.NewVM{Name: "new", BIOSUUID: id, InstanceUUID: uuid.NewString(), Domain: contract.DomainA, Image: image}
	vm, err := opened.Create(ctx, wanted, patientJournal{})
	require.NoError(t, err)
	require.NoError(t, vm.Prepare(ctx))
	require.NoError(t, vm.PowerOn(ctx))

	after, err := opened.List(ctx, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, before.TakenAt, after.TakenAt)
}
