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

// trayQuestion is what vCenter asks when the guest has locked the tray of a drive that is to be emptied.
const trayQuestion = "msg.cdromdisconnect.locked"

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
	// If no label says yes, the choice with the key 0 is taken for it.
	err := s.vmObject(id).Answer(ctx, question.Id, cmp.Or(yes, "0"))
	return s.explain("answering the locked-tray question", err)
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
	err := s.vmObject(vm.ID).Answer(ctx, question.Id, cancel)
	return s.explain("cancelling the VM's question", err)
}
