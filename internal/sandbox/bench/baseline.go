package bench

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// concurrency is the product's default for one vCenter.
const concurrency = 32

type noGuests struct{}

func (noGuests) PoweredOn(vcenter.VM, string)                       {}
func (noGuests) PoweredOff(vcenter.VM)                              {}
func (noGuests) UsedBy(context.Context, vcenter.VM) (string, error) { return "", nil }

func serialBaseline(ctx context.Context, _ Options, f *figures) error {
	return baseline(ctx, f, serial50, 50, 1)
}

// baseline times nothing but the create and power-on calls, with the login and the look-ups done beforehand.
func baseline(ctx context.Context, f *figures, name string, vms, atOnce int) error {
	v, err := vcenter.Start(ctx, noGuests{})
	if err != nil {
		return err
	}
	defer v.Close()
	v.SetDelays(delays)
	client, err := govmomi.NewClient(ctx, &url.URL{Scheme: "https", Host: v.Server, Path: "/sdk", User: url.UserPassword(v.Credentials())}, true)
	if err != nil {
		return err
	}
	client.DefaultTransport().MaxIdleConnsPerHost = 2 * atOnce
	finder := find.NewFinder(client.Client)
	folder, folderErr := finder.Folder(ctx, "/"+vcenter.Datacenter+"/vm")
	pool, poolErr := finder.ResourcePool(ctx, "/"+vcenter.Datacenter+"/host/"+vcenter.ResourcePoolA)
	if err := errors.Join(folderErr, poolErr); err != nil {
		return err
	}
	start := time.Now()
	err = parallel(vms, atOnce, func(i int) error {
		task, err := folder.CreateVM(ctx, types.VirtualMachineConfigSpec{
			Name: fmt.Sprint("bare-", i), GuestId: "rhel9_64Guest", NumCPUs: 4, MemoryMB: 16384,
			Files: &types.VirtualMachineFileInfo{VmPathName: "[" + vcenter.Datastore + "]"},
		}, pool, nil)
		if err != nil {
			return err
		}
		created, err := task.WaitForResult(ctx)
		if err != nil {
			return err
		}
		task, err = object.NewVirtualMachine(client.Client, created.Result.(types.ManagedObjectReference)).PowerOn(ctx)
		if err != nil {
			return err
		}
		return task.Wait(ctx)
	})
	f.add(name, time.Since(start).Seconds())
	return err
}
