package vsphere

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmware/govmomi/object"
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
	// vCenter may create such a VM, and refuse only to start it.
	if memory := spec.Template.MemoryMiB; memory%4 != 0 {
		errs = append(errs, problem.Config("InvalidHardware", "spec.template.memoryMiB: %d is no multiple of 4; use %d", memory, (memory+3)/4*4))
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
func (p *Placement) configSpec(vm NewVM, isoPath string) (*types.VirtualMachineConfigSpec, error) {
	template, hardware := &p.spec.Template, &p.spec.VSphere
	config := &types.VirtualMachineConfigSpec{Flags: &types.VirtualMachineFlagInfo{}, BootOptions: &types.VirtualMachineBootOptions{}}
	settings := map[string]string{}
	devices, err := p.devices(isoPath)
	if err != nil {
		return nil, err
	}
	if p.base != nil {
		inherit(p.base, config, settings)
		extras, err := extraDevices(p.base)
		if err != nil {
			return nil, err
		}
		devices = append(devices, extras...)
	}
	config.Version = p.version.String()
	config.Name, config.Uuid, config.InstanceUuid, config.Annotation = vm.Name, vm.UUID, vm.InstanceUUID, withMarker("", vm.Marker)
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

func (p *Placement) devices(isoPath string) (object.VirtualDeviceList, error) {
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
	devices = append(devices, devices.InsertIso(cdrom, isoPath))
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
