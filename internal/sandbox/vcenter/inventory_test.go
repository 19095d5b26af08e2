package vcenter

import (
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// interruption listens to the simulator's registry, and runs once while a listed VM is still being configured.
type interruption struct {
	vcenter *VCenter
	once    sync.Once
	run     func(vm moRef)
}

func (*interruption) Reference() moRef                           { return moRef{Type: "Interruption", Value: "one"} }
func (*interruption) PutObject(*simulator.Context, mo.Reference) {}
func (*interruption) RemoveObject(*simulator.Context, moRef)     {}

func (i *interruption) UpdateObject(_ *simulator.Context, changed mo.Reference, _ []types.PropertyChange) {
	ref := changed.Reference()
	if ref.Type == vmType && i.vcenter.registry.Get(ref) != nil {
		i.once.Do(func() { i.run(ref) })
	}
}

func TestTheProductNeverReadsAHalfMadeVM(t *testing.T) {
	ctx := t.Context()
	v, err := Start(ctx, nil)
	require.NoError(t, err)
	t.Cleanup(v.Close)
	product, err := govmomi.NewClient(ctx, &url.URL{Scheme: "https", Host: v.Server, Path: "/sdk", User: url.UserPassword(v.Credentials())}, true)
	require.NoError(t, err)

	var read mo.VirtualMachine
	var reader sync.WaitGroup
	v.registry.AddHandler(&interruption{vcenter: v, run: func(vm moRef) {
		reader.Go(func() {
			assert.NoError(t, product.RetrieveOne(ctx, vm, []string{"config.hardware.device"}, &read))
		})
		// Long enough for a read that nothing holds back.
		time.Sleep(200 * time.Millisecond)
	}})
	_, err = v.CreateVM(ctx, ForeignVM{Name: "new"})
	require.NoError(t, err)
	reader.Wait()

	require.NotNil(t, read.Config)
	disks := object.VirtualDeviceList(read.Config.Hardware.Device).SelectByType(&types.VirtualDisk{})
	assert.Len(t, disks, 1)
}
