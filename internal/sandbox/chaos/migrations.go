package chaos

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// migrateDisks takes the VM's volumes along, as Storage vMotion does.
func (r *run) migrateDisks(_ context.Context, vm vcenter.VM) error {
	directory := "[" + vcenter.Datastore + "] " + r.newName("migrated")
	if err := r.VCenter.MigrateDisks(vm, directory); err != nil {
		return err
	}
	r.ledger.noteMove(vm, r.reread(vm))
	return nil
}

func (r *run) reregister(ctx context.Context, vm vcenter.VM) error {
	r.reregistered[vm.InstanceUUID] = true
	_, err := r.VCenter.Reregister(ctx, vm)
	return err
}

// changeBIOSUUID restarts the VM every other time. A host that is not installed then registers a second Agent.
func (r *run) changeBIOSUUID(ctx context.Context, vm vcenter.VM) error {
	r.earlierAgents[vm.InstanceUUID] = append(r.earlierAgents[vm.InstanceUUID], r.Hub.Actors.AgentOf(vm))
	if err := r.VCenter.SetBIOSUUID(ctx, vm, uuid.NewString()); err != nil {
		return err
	}
	if r.aim.IntN(2) == 0 {
		return nil
	}
	return errors.Join(r.VCenter.PowerOff(ctx, vm), r.VCenter.PowerOn(ctx, vm))
}

// supersededAgents returns the Agents whose VM has since booted under another BIOS UUID. They go with that VM.
func (r *run) supersededAgents() []*actors.Agent {
	superseded := map[string]bool{}
	for _, vm := range r.ledger.ownVMs() {
		for _, name := range r.earlierAgents[vm.InstanceUUID] {
			superseded[name] = name != r.Hub.Actors.AgentOf(vm)
		}
	}
	return slices.DeleteFunc(r.Agents(), func(agent *actors.Agent) bool { return !superseded[agent.Name] })
}

func (r *run) changeDiskUUID(_ context.Context, vm vcenter.VM) error {
	disk, err := pick(r, vm.Disks())
	if err != nil {
		return err
	}
	r.ledger.disks[disk.File].renewed = true
	return r.VCenter.RenewDiskUUID(vm, disk.File)
}
