package vsphere

import (
	"context"
	"errors"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// SizeProblem says where a template is below the installer's minimum.
func SizeProblem(template *v1alpha1.TemplateSpec) error {
	return errors.Join(
		platform.CheckMinimum("numCPUs", template.NumCPUs, platform.MinimumCPUs),
		platform.CheckMinimum("memoryMiB", template.MemoryMiB, platform.MinimumMemoryMiB),
		platform.CheckMinimum("diskGiB", template.DiskGiB, platform.MinimumDiskGiB),
	)
}

// Problem says that no VM can start on the storage, if so.
func (r Room) Problem() error {
	if r.Starts {
		return nil
	}
	return problem.Config(platform.ReasonNoCapacity, "%s has %d GiB free, and no datastore on which a VM can start; "+
		"free some space or choose other storage", r.Storage, r.FreeBytes>>30)
}

func (d *poolDriver) CheckTemplate(ctx context.Context, trade platform.Trade) error {
	inv, err := d.session.Inventory(ctx, freshInventory)
	if err != nil {
		return err
	}
	found, err := d.session.Inspect(ctx, inv, d.spec)
	if err != nil {
		return err
	}
	errs := []error{SizeProblem(&d.spec.Template), found.CheckPrivileges(ctx), found.checkDeviceTrade(ctx, trade)}
	for _, room := range found.Rooms() {
		errs = append(errs, room.Problem())
	}
	if found.HasTPM() {
		// The account need not see the key providers to use them, so only the answer that there is none counts.
		if _, err := found.KeyProvider(ctx); problem.Is(err, ReasonNoKeyProvider) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// checkDeviceTrade says why the PCI devices are a reason to keep the VM that is to go, if they are.
func (in *Inspection) checkDeviceTrade(ctx context.Context, trade platform.Trade) error {
	supplies, err := in.deviceSupplies(ctx, trade.InstanceUUID)
	if err != nil || len(supplies) == 0 {
		return err
	}
	fits := false
	for _, supply := range supplies {
		if trade.ForDevices && supply.VMs > 0 {
			return problem.Config(platform.ReasonNoCapacity, "%s has the PCI devices for a new VM, so something else keeps "+
				"it from being made; see whether the template fits its hosts", supply.Cluster)
		}
		fits = fits || supply.vmsAfterTrade > 0
	}
	if !fits {
		return problem.Config(platform.ReasonNoCapacity, "no host has the PCI devices for a new VM, even without the old one; free or add some")
	}
	return nil
}
