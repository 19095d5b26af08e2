package vcenter

import (
	"path"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	trayQuestionID = "tray"
	answerYes      = "0"
	answerNo       = "1"
)

// syncDrive notes which ISO the VM holds open, and returns it.
func (v *VCenter) syncDrive(ref types.ManagedObjectReference) string {
	vm, _ := v.describe(ref)
	v.mu.Lock()
	defer v.mu.Unlock()
	if vm.PoweredOn && vm.ISOConnected {
		v.mounted[ref] = cleanPath(vm.ISO)
	} else {
		delete(v.mounted, ref)
	}
	return v.mounted[ref]
}

// locked reports whether a running VM holds the file, or a file below it, open.
func (v *VCenter) locked(file string) bool {
	file = cleanPath(file)
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, iso := range v.mounted {
		if iso == file || strings.HasPrefix(iso, file+"/") {
			return true
		}
	}
	return false
}

func cleanPath(file string) string {
	var p object.DatastorePath
	p.FromString(file)
	p.Path = strings.TrimPrefix(path.Clean("/"+p.Path), "/")
	return p.String()
}

func (c *call) DeleteDatastoreFileTask(req *types.DeleteDatastoreFile_Task) soap.HasFault {
	task := c.startTask(req.This, "deleteDatastoreFile", 0, func() outcome {
		if c.vcenter.locked(req.Name) {
			return outcome{fault: &types.FileLocked{FileFault: types.FileFault{File: req.Name}}}
		}
		return delegate(c, req.This, func(m *simulator.FileManager, ctx *simulator.Context) soap.HasFault {
			return m.DeleteDatastoreFileTask(ctx, req)
		})
	})
	return &methods.DeleteDatastoreFile_TaskBody{Res: &types.DeleteDatastoreFile_TaskResponse{Returnval: task}}
}

func (c *call) MoveDatastoreFileTask(req *types.MoveDatastoreFile_Task) soap.HasFault {
	task := c.startTask(req.This, "moveDatastoreFile", 0, func() outcome {
		overwrites := req.Force != nil && *req.Force
		if c.vcenter.locked(req.SourceName) || overwrites && c.vcenter.locked(req.DestinationName) {
			return outcome{fault: &types.FileLocked{FileFault: types.FileFault{File: req.DestinationName}}}
		}
		return delegate(c, req.This, func(m *simulator.FileManager, ctx *simulator.Context) soap.HasFault {
			return m.MoveDatastoreFileTask(ctx, req)
		})
	})
	return &methods.MoveDatastoreFile_TaskBody{Res: &types.MoveDatastoreFile_TaskResponse{Returnval: task}}
}

func (c *call) ReconfigVMTask(req *types.ReconfigVM_Task) soap.HasFault {
	task := c.startTask(req.This, "reconfigVm", 0, func() outcome {
		if vm, _ := c.vcenter.describe(req.This); opensLockedTray(vm, req.Spec) {
			if fault := c.askAboutTray(); fault != nil {
				return outcome{fault: fault}
			}
		}
		defer c.vcenter.syncDrive(req.This)
		return delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.ReconfigVMTask(ctx, req)
		})
	})
	return &methods.ReconfigVM_TaskBody{Res: &types.ReconfigVM_TaskResponse{Returnval: task}}
}

// opensLockedTray reports whether the spec takes the ISO from a running guest on a VM that does not answer for itself.
func opensLockedTray(vm VM, spec types.VirtualMachineConfigSpec) bool {
	preset := strings.EqualFold(vm.ExtraConfig["cdrom.showIsoLockWarning"], "false") && strings.EqualFold(vm.ExtraConfig["msg.autoAnswer"], "true")
	if !vm.PoweredOn || !vm.ISOConnected || preset {
		return false
	}
	for _, change := range spec.DeviceChange {
		change := change.GetVirtualDeviceConfigSpec()
		drive := change.Device.GetVirtualDevice()
		if drive.Key != vm.isoDrive {
			continue
		}
		iso, ok := drive.Backing.(*types.VirtualCdromIsoBackingInfo)
		disconnects := drive.Connectable != nil && !drive.Connectable.Connected
		if !ok || iso.FileName != vm.ISO || disconnects || change.Operation == types.VirtualDeviceConfigSpecOperationRemove {
			return true
		}
	}
	return false
}

// askAboutTray blocks until the question is answered or the VM stops.
func (c *call) askAboutTray() types.BaseMethodFault {
	v := c.vcenter
	answer := make(chan bool, 1)
	v.mu.Lock()
	_, pending := v.questions[c.target]
	if !pending {
		v.questions[c.target] = answer
	}
	v.mu.Unlock()
	if pending {
		return &types.TaskInProgress{}
	}

	const text = "The guest operating system has locked the CD-ROM door. Disconnect anyway and override the lock?"
	c.showQuestion(types.VirtualMachineQuestionInfo{
		Id:      trayQuestionID,
		Text:    text,
		Message: []types.VirtualMachineMessage{{Id: "msg.cdromdisconnect.locked", Text: text}},
		Choice: types.ChoiceOption{DefaultIndex: 1, ChoiceInfo: []types.BaseElementDescription{
			&types.ElementDescription{Key: answerYes, Description: types.Description{Label: "button.yes", Summary: "Yes"}},
			&types.ElementDescription{Key: answerNo, Description: types.Description{Label: "button.no", Summary: "No"}},
		}},
	})
	defer c.showQuestion(nil)
	select {
	case yes := <-answer:
		if yes {
			return nil
		}
	case <-v.closed:
	}
	return &types.GenericVmConfigFault{Reason: "Connection control operation failed for the CD-ROM."}
}

func (c *call) showQuestion(question types.AnyType) {
	if vm := c.vcenter.registry.Get(c.target); vm != nil {
		c.vcenter.registry.AtomicUpdate(c.context(), vm, []types.PropertyChange{
			{Name: "runtime.question", Val: question},
			{Name: "summary.runtime.question", Val: question},
		})
	}
}

// answer reports whether the VM had a question.
func (v *VCenter) answer(vm types.ManagedObjectReference, yes bool) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	question, ok := v.questions[vm]
	if ok {
		delete(v.questions, vm)
		question <- yes
	}
	return ok
}

func (c *call) AnswerVM(req *types.AnswerVM) soap.HasFault {
	valid := req.QuestionId == trayQuestionID && (req.AnswerChoice == answerYes || req.AnswerChoice == answerNo)
	if !valid || !c.vcenter.answer(req.This, req.AnswerChoice == answerYes) {
		return &methods.AnswerVMBody{Fault_: simulator.Fault("no such question or choice", &types.InvalidArgument{InvalidProperty: "questionId"})}
	}
	return &methods.AnswerVMBody{Res: &types.AnswerVMResponse{}}
}
