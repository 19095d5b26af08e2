package vcenter

import (
	"strconv"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// question is what a VM waits for.
type question struct {
	id, messageID, text string
	// choices are labels such as "button.yes". Each one's key is its index.
	choices []string
	// answered acts on a label, and reports whether the question is settled.
	answered func(c *call, label string) bool
}

// FillDatastore halts a running VM on the question that a full datastore raises. Retry asks again, and
// Cancel stops the VM.
func (v *VCenter) FillDatastore(vm VM) {
	v.ask(vm.Ref, question{
		id: "space", messageID: "msg.hbacommon.outofspace", text: "There is no more space for the virtual disk.",
		choices: []string{"button.retry", "button.abort"},
		answered: func(c *call, label string) bool {
			if label == "button.retry" {
				return false
			}
			c.change(PowerOff, c.powerOff)
			return true
		},
	})
}

// Ask halts a VM on a question that any of the choices settles.
func (v *VCenter) Ask(vm VM, text string, choices ...string) {
	v.ask(vm.Ref, question{id: "other", messageID: "msg.sandbox", text: text, choices: choices, answered: func(*call, string) bool { return true }})
}

func (v *VCenter) ask(vm moRef, q question) {
	v.mu.Lock()
	v.questions[vm] = q
	v.mu.Unlock()
	info := &types.VirtualMachineQuestionInfo{Id: q.id, Text: q.text, Message: []types.VirtualMachineMessage{{Id: q.messageID, Text: q.text}}}
	for i, label := range q.choices {
		description := types.Description{Label: label, Summary: strings.TrimPrefix(label, "button.")}
		info.Choice.ChoiceInfo = append(info.Choice.ChoiceInfo, &types.ElementDescription{Key: strconv.Itoa(i), Description: description})
	}
	v.showQuestion(vm, info)
}

func (v *VCenter) showQuestion(ref moRef, info *types.VirtualMachineQuestionInfo) {
	inspect(v, ref, func(vm *simulator.VirtualMachine) {
		vm.Runtime.Question = info
		vm.Summary.Runtime.Question = info
	})
	v.watches.touch(ref)
}

// takeQuestion removes a VM's question, and reports whether it had one.
func (v *VCenter) takeQuestion(vm moRef) (question, bool) {
	v.mu.Lock()
	q, open := v.questions[vm]
	delete(v.questions, vm)
	v.mu.Unlock()
	if open {
		v.showQuestion(vm, nil)
	}
	return q, open
}

func (c *call) AnswerVM(req *types.AnswerVM) soap.HasFault {
	v := c.vcenter
	q, open := v.takeQuestion(req.This)
	choice, err := strconv.Atoi(req.AnswerChoice)
	valid := open && q.id == req.QuestionId && err == nil && choice >= 0 && choice < len(q.choices)
	settled := valid && q.answered(c, q.choices[choice])
	if open && !settled {
		v.ask(req.This, q)
	}
	if !valid {
		return &methods.AnswerVMBody{Fault_: simulator.Fault("no such question or choice", &types.InvalidArgument{InvalidProperty: "questionId"})}
	}
	return &methods.AnswerVMBody{Res: &types.AnswerVMResponse{}}
}
