package vsphere

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

const (
	trayQuestion = "msg.cdromdisconnect.locked"
	ejectTimeout = time.Minute
)

// Eject empties the CD-ROM drives that hold the ISO at path, overriding the guest's lock on the tray.
// With no path it empties those that hold a file named like a cached ISO.
func (s *Session) Eject(ctx context.Context, vm *VM, path string) error {
	ctx, cancel := context.WithTimeout(ctx, ejectTimeout)
	defer cancel()
	if vm.detail.Runtime.Question != nil {
		// An interrupted attempt's task is still waiting, and does the work once answered.
		if err := s.answerTray(ctx, vm.ID, vm.detail.Runtime.Question); err != nil {
			return err
		}
	}
	var changes []types.BaseVirtualDeviceConfigSpec
	for _, device := range vm.devices() {
		cdrom, ok := device.(*types.VirtualCdrom)
		if !ok {
			continue
		}
		if iso, ok := cdrom.Backing.(*types.VirtualCdromIsoBackingInfo); ok && isCachedISO(iso.FileName, path) {
			cdrom.Backing = &types.VirtualCdromRemotePassthroughBackingInfo{}
			cdrom.Connectable = &types.VirtualDeviceConnectInfo{AllowGuestControl: true}
			changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationEdit, Device: cdrom})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- s.reconfigure(ctx, vm.ID, types.VirtualMachineConfigSpec{DeviceChange: changes}) }()
	for {
		select {
		case err := <-done:
			return s.explain("ejecting the ISO", metrics.VMOperations.Count("eject", err))
		case <-time.After(500 * time.Millisecond):
		}
		now, err := readOne[mo.VirtualMachine](ctx, s, vmRef(vm.ID), "runtime.question")
		if err == nil {
			err = s.answerTray(ctx, vm.ID, now.Runtime.Question)
		}
		if err != nil {
			return s.explain("ejecting the ISO", metrics.VMOperations.Count("eject", err))
		}
	}
}

func isCachedISO(file, path string) bool {
	if path != "" {
		return strings.HasSuffix(file, "] "+path)
	}
	return len(file)-strings.LastIndex(file, "/") == len("/.iso")+64
}

// answerTray says yes to the locked-tray question, and leaves any other to a person.
func (s *Session) answerTray(ctx context.Context, id string, question *types.VirtualMachineQuestionInfo) error {
	if question == nil || !slices.ContainsFunc(question.Message, func(m types.VirtualMachineMessage) bool { return m.Id == trayQuestion }) {
		return nil
	}
	yes := "0"
	for _, choice := range question.Choice.ChoiceInfo {
		if c := choice.GetElementDescription(); strings.Contains(strings.ToLower(c.Label), "yes") {
			yes = c.Key
		}
	}
	return s.explain("answering the locked-tray question", s.object(id).Answer(ctx, question.Id, yes))
}
