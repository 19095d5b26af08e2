package vsphere

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

const trayQuestion = "msg.cdromdisconnect.locked"

// Trouble says why the VM does not run, or returns nil.
func (vm *VM) Trouble() error {
	switch {
	case vm.UUID == "":
		return vm.unreadable()
	case vm.disconnected():
		return problem.Config(platform.ReasonHostDisconnected, "vCenter cannot reach the VM's host, and the VM may still run there; reconnect the host")
	case vm.orphaned():
		return problem.Config(platform.ReasonOrphaned, "the VM is orphaned: vCenter lists it, but its host no longer has it")
	case vm.question != nil && !isTrayQuestion(vm.question):
		return problem.Config(platform.ReasonAwaitsAnswer, "the VM is halted until someone answers in vCenter: %q", vm.question.Text)
	case vm.suspended:
		return problem.Config(platform.ReasonSuspended, "the VM is suspended")
	case !vm.PoweredOn:
		return problem.Config(platform.ReasonPoweredOff, "the VM was powered off")
	}
	return nil
}

// Changeable reports whether vCenter would take a change to the VM's settings now.
func (vm *VM) Changeable() bool {
	return vm.connection == types.VirtualMachineConnectionStateConnected && (vm.question == nil || isTrayQuestion(vm.question))
}

func (vm *VM) orphaned() bool { return vm.connection == types.VirtualMachineConnectionStateOrphaned }

func (vm *VM) disconnected() bool {
	return vm.connection == types.VirtualMachineConnectionStateDisconnected
}

// unreadable is the problem of a VM that shows no configuration. Nothing proves whose it is, so it is never touched.
func (vm *VM) unreadable() error {
	directory := cmp.Or(vm.directory(), "its directory")
	return problem.Config(platform.ReasonInaccessible, "vCenter cannot read the VM %s (it is %s); restore its datastore or host, or remove "+
		"the VM from the inventory, which leaves its files in %s; %s", vm.ID, vm.connection, directory, checkForVolumes)
}

func isTrayQuestion(question *types.VirtualMachineQuestionInfo) bool {
	return slices.ContainsFunc(question.Message, func(m types.VirtualMachineMessage) bool { return m.Id == trayQuestion })
}

// choice returns the key of the first choice whose label holds one of the words.
func choice(question *types.VirtualMachineQuestionInfo, words ...string) (key string, found bool) {
	for _, offered := range question.Choice.ChoiceInfo {
		description := offered.GetElementDescription()
		label := strings.ToLower(description.Label)
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(label, word) }) {
			return description.Key, true
		}
	}
	return "", false
}

// answerTray says yes to the locked-tray question, and leaves any other alone.
func (s *Session) answerTray(ctx context.Context, id string, question *types.VirtualMachineQuestionInfo) error {
	if question == nil || !isTrayQuestion(question) {
		return nil
	}
	yes, _ := choice(question, "yes")
	return s.explain("answering the locked-tray question", s.object(id).Answer(ctx, question.Id, cmp.Or(yes, "0")))
}

// dismissQuestion clears the way for a power-off, which any open question blocks. Cancelling the question
// about a full datastore stops the VM, so this takes the same proof as a power-off.
func (s *Session) dismissQuestion(ctx context.Context, vm *VM) error {
	question := vm.question
	if question == nil || isTrayQuestion(question) {
		return s.answerTray(ctx, vm.ID, question)
	}
	cancel, found := choice(question, "cancel", "abort")
	if !found {
		return problem.Config(platform.ReasonAwaitsAnswer, "the VM cannot be stopped while it asks %q; answer that in vCenter", question.Text)
	}
	return s.explain("cancelling the VM's question", s.object(vm.ID).Answer(ctx, question.Id, cancel))
}
