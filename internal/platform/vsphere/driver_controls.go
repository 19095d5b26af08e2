package vsphere

import (
	"context"
	"fmt"
	"strings"

	"github.com/poolforge/poolforge/internal/platform"
)

// controls implements platform.Controls for one reading of a VM.
type controls struct {
	*poolDriver
	vm *VM
}

func (c controls) Prepare(ctx context.Context) error {
	if !c.vm.PoweredOn {
		if err := c.session.EnsureBootOrder(ctx, c.vm); err != nil {
			return err
		}
	}
	return c.session.Tag(ctx, c.vm.ID, c.spec.VSphere.VMTags)
}

func (c controls) PowerOn(ctx context.Context) error { return c.session.PowerOn(ctx, c.vm.ID) }

func (c controls) PowerOff(ctx context.Context) error { return c.session.PowerOff(ctx, c.vm) }

func (c controls) Mark(ctx context.Context, marker platform.Marker) error {
	return c.session.Mark(ctx, c.vm, marker)
}

func (c controls) Eject(ctx context.Context, imagePath string) error {
	return c.session.Eject(ctx, c.vm, imagePath)
}

func (c controls) PlanTeardown(ownDisks []string, keepDirectory bool) (platform.Teardown, error) {
	teardown, err := c.teardown(ownDisks, keepDirectory)
	if err != nil {
		return platform.Teardown{}, err
	}
	planned := platform.Teardown{OwnDisks: ownDisks, Detached: teardown.Detached, KeepDirectory: teardown.KeepDirectory}
	paths, why := teardown.LeftBehind()
	if len(paths) > 0 {
		planned.LeftBehind = fmt.Sprintf("%s stays on the datastore, because %s", strings.Join(paths, ", "), why)
	}
	return planned, nil
}

func (c controls) Destroy(ctx context.Context, planned platform.Teardown) error {
	teardown, err := c.teardown(planned.OwnDisks, planned.KeepDirectory)
	if err != nil {
		return err
	}
	return c.session.Destroy(ctx, teardown)
}

func (c controls) teardown(ownDisks []string, keepDirectory bool) (*Teardown, error) {
	teardown, err := c.vm.PlanTeardown(ownDisks)
	if err != nil {
		return nil, err
	}
	teardown.KeepDirectory = teardown.KeepDirectory || keepDirectory
	return teardown, nil
}
