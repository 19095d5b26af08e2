package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// systemDiskKey is the key that vSphere gives SCSI 0:0. As the temporary key too, it makes the boot
// order right whether or not vCenter translates keys at creation.
const systemDiskKey = 2000

func diskSizes(t *v1alpha1.TemplateSpec) []int64 {
	sizes := []int64{int64(t.DiskGiB) * gib}
	for _, disk := range t.AdditionalDisks {
		sizes = append(sizes, int64(disk.SizeGiB)*gib)
	}
	return sizes
}

func adapterTypes(spec *v1alpha1.VsphereAgentPoolSpec) []string {
	names := []string{strings.ToLower(spec.VSphere.NetworkAdapterType)}
	for _, extra := range spec.Template.AdditionalNetworks {
		names = append(names, cmp.Or(strings.ToLower(extra.AdapterType), names[0]))
	}
	return names
}

func checkHardware(spec *v1alpha1.VsphereAgentPoolSpec) error {
	var none object.VirtualDeviceList
	var errs []error
	if _, err := none.CreateSCSIController(strings.ToLower(spec.VSphere.SCSIType)); err != nil {
		errs = append(errs, problem.Config("InvalidHardware", "spec.vsphere.scsiType: %w; use pvscsi, lsilogic, lsilogic-sas or buslogic", err))
	}
	for i, name := range adapterTypes(spec) {
		field := "spec.vsphere.networkAdapterType"
		if i > 0 {
			field = fmt.Sprintf("spec.template.additionalNetworks[%d].adapterType", i-1)
		}
		if _, err := none.CreateEthernetCard(name, nil); err != nil {
			errs = append(errs, problem.Config("InvalidHardware", "%s: %w; use vmxnet3, e1000e or e1000", field, err))
		}
	}
	return errors.Join(errs...)
}

// configSpec describes the whole VM except where its files go.
func (p *Placement) configSpec(vm NewVM) (*types.VirtualMachineConfigSpec, error) {
	template, hardware := &p.spec.Template, &p.spec.VSphere
	config := &types.VirtualMachineConfigSpec{Flags: &types.VirtualMachineFlagInfo{}, BootOptions: &types.VirtualMachineBootOptions{}}
	settings := map[string]string{}
	devices, err := p.devices(vm.ISO)
	if err != nil {
		return nil, err
	}
	if p.base != nil {
		devices = append(devices, inherit(p.base, config, settings)...)
	}
	config.Name, config.Uuid, config.InstanceUuid, config.Annotation = vm.Name, vm.UUID, vm.InstanceUUID, vm.Marker.into("")
	config.GuestId, config.Firmware = hardware.GuestID, hardware.Firmware
	config.NumCPUs, config.MemoryMB = template.NumCPUs, int64(template.MemoryMiB)
	if template.CoresPerSocket > 0 {
		config.NumCoresPerSocket = &template.CoresPerSocket
	}
	config.Flags.DiskUuidEnabled = new(true)
	config.BootOptions.BootOrder = bootOrder(systemDiskKey)
	if hardware.Firmware != string(types.GuestOsDescriptorFirmwareTypeEfi) {
		config.BootOptions.EfiSecureBootEnabled = nil
	}
	maps.Copy(settings, template.ExtraConfig)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		config.ExtraConfig = append(config.ExtraConfig, &types.OptionValue{Key: key, Value: settings[key]})
	}
	if config.DeviceChange, err = devices.ConfigSpec(types.VirtualDeviceConfigSpecOperationAdd); err != nil {
		return nil, err
	}
	if p.policy != nil {
		config.VmProfile = []types.BaseVirtualMachineProfileSpec{&types.VirtualMachineDefinedProfileSpec{ProfileId: p.policy.id}}
		for _, change := range config.DeviceChange {
			if device := change.GetVirtualDeviceConfigSpec(); device.FileOperation != "" {
				device.Profile = config.VmProfile
			}
		}
	}
	return config, nil
}

// bootOrder boots the installed system once there is one; an empty disk falls through to the ISO.
func bootOrder(diskKey int32) []types.BaseVirtualMachineBootOptionsBootableDevice {
	return []types.BaseVirtualMachineBootOptionsBootableDevice{
		&types.VirtualMachineBootOptionsBootableDiskDevice{DeviceKey: diskKey},
		&types.VirtualMachineBootOptionsBootableCdromDevice{},
	}
}

func (p *Placement) devices(iso File) (object.VirtualDeviceList, error) {
	var devices object.VirtualDeviceList
	scsi, err := devices.CreateSCSIController(strings.ToLower(p.spec.VSphere.SCSIType))
	if err != nil {
		return nil, err
	}
	devices = append(devices, scsi)
	for i, size := range diskSizes(&p.spec.Template) {
		disk := devices.CreateDisk(nil, moRef{}, "")
		disk.Key, disk.CapacityInKB = devices.NewKey(), size/1024
		if i == 0 {
			disk.Key = systemDiskKey
		}
		devices.AssignController(disk, scsi.(types.BaseVirtualController))
		if p.spec.VSphere.DiskEagerlyScrub {
			backing := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
			backing.ThinProvisioned, backing.EagerlyScrub = new(false), new(true)
		}
		devices = append(devices, disk)
	}
	sata, err := devices.CreateSATAController()
	if err != nil {
		return nil, err
	}
	devices = append(devices, sata)
	cdrom, err := devices.CreateCdrom(sata.(types.BaseVirtualController))
	if err != nil {
		return nil, err
	}
	devices = append(devices, devices.InsertIso(cdrom, iso.String()))
	for i, name := range adapterTypes(p.spec) {
		nic, err := devices.CreateEthernetCard(name, p.networks[i])
		if err != nil {
			return nil, err
		}
		card := nic.(types.BaseVirtualEthernetCard).GetVirtualEthernetCard()
		card.Key, card.AddressType = devices.NewKey(), string(types.VirtualEthernetCardMacTypeGenerated)
		card.Connectable = &types.VirtualDeviceConnectInfo{StartConnected: true, AllowGuestControl: true}
		devices = append(devices, nic)
	}
	return devices, nil
}

func (s *Session) readTemplate(ctx context.Context, ref moRef) (*types.VirtualMachineConfigInfo, error) {
	return s.templates.get(ref, catalogAge, func() (*types.VirtualMachineConfigInfo, error) {
		vm, err := readOne[mo.VirtualMachine](ctx, s, ref, "config")
		if err != nil {
			return nil, s.explain("reading the template", err)
		}
		if vm.Config == nil {
			return nil, problem.Config("TemplateUnreadable", "spec.template.cloneFrom: vCenter cannot read the template; check its host and datastore")
		}
		return vm.Config, nil
	})
}

// instanceSettings begin the advanced settings that describe one VM's identity, files or devices.
var instanceSettings = []string{
	"agent-forge.", "annotation", "disk.enableuuid", "ethernet", "guestinfo.", "migrate.", "monitor.", "numa.autosize", "nvram",
	"pcibridge", "sata", "sched.swap.", "scsi", "softpoweroff", "uuid.", "vc.uuid", "vmci", "vmotion.", "vmware.tools.",
}

// inherit copies a template's hardware into config and settings, and returns its extra devices.
// A real clone would bring the template's system disk along, and boot that instead of the ISO.
func inherit(base *types.VirtualMachineConfigInfo, config *types.VirtualMachineConfigSpec, settings map[string]string) object.VirtualDeviceList {
	config.Version = base.Version
	config.CpuHotAddEnabled, config.MemoryHotAddEnabled = base.CpuHotAddEnabled, base.MemoryHotAddEnabled
	config.CpuAllocation, config.MemoryAllocation = base.CpuAllocation, base.MemoryAllocation
	config.MemoryReservationLockedToMax, config.LatencySensitivity = base.MemoryReservationLockedToMax, base.LatencySensitivity
	config.NestedHVEnabled, config.VPMCEnabled = base.NestedHVEnabled, base.VPMCEnabled
	config.Flags.VvtdEnabled = base.Flags.VvtdEnabled
	if base.BootOptions != nil {
		*config.BootOptions = *base.BootOptions
	}
	for _, option := range base.ExtraConfig {
		setting := option.GetOptionValue()
		own := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(setting.Key), prefix) }
		if value, ok := setting.Value.(string); ok && !slices.ContainsFunc(instanceSettings, own) {
			settings[setting.Key] = value
		}
	}
	var extras object.VirtualDeviceList
	for _, device := range base.Hardware.Device {
		fresh := types.VirtualDevice{Key: int32(-1000 - len(extras)), Backing: device.GetVirtualDevice().Backing}
		switch original := device.(type) {
		case *types.VirtualPCIPassthrough:
			extras = append(extras, &types.VirtualPCIPassthrough{VirtualDevice: fresh})
		case *types.VirtualPrecisionClock:
			extras = append(extras, &types.VirtualPrecisionClock{VirtualDevice: fresh})
		case *types.VirtualTPM:
			extras = append(extras, &types.VirtualTPM{VirtualDevice: fresh})
		case *types.VirtualWDT:
			extras = append(extras, &types.VirtualWDT{VirtualDevice: fresh, RunOnBoot: original.RunOnBoot})
		}
	}
	return extras
}
