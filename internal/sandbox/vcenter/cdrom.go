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

// syncDrive notes which ISO the VM holds open, and returns it.
func (v *VCenter) syncDrive(ref types.ManagedObjectReference) string {
	vm, _ := v.describe(ref)
	v.mu.Lock()
	defer v.mu.Unlock()
	if vm.PoweredOn && vm.ISOConnected {
		v.mounted[ref] = vm.ISO
	} else {
		delete(v.mounted, ref)
	}
	return v.mounted[ref]
}

// locked reports whether a running VM holds the file, or a file below it, open.
func (v *VCenter) locked(file string) bool {
	file = v.storedPath(file)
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

// askAboutTray blocks until the question is answered.
func (c *call) askAboutTray() types.BaseMethodFault {
	answer := make(chan string, 1)
	c.vcenter.ask(c.target, question{
		id: "tray", messageID: "msg.cdromdisconnect.locked",
		text:    "The guest operating system has locked the CD-ROM door. Disconnect anyway and override the lock?",
		choices: []string{"button.yes", "button.no"},
		answered: func(_ *call, label string) bool {
			answer <- label
			return true
		},
	})
	select {
	case label := <-answer:
		if label == "button.yes" {
			return nil
		}
	case <-c.vcenter.closed:
	}
	return &types.GenericVmConfigFault{Reason: "Connection control operation failed for the CD-ROM."}
}
