package v1alpha1

// VSphereSpec places VMs. Every inventory field takes a literal name, a path or a managed object ID.
//
// +kubebuilder:validation:XValidation:rule="has(self.datastore) != has(self.datastoreCluster)",message="set exactly one of datastore and datastoreCluster"
type VSphereSpec struct {
	// The Secret with `server`, `username` and `password`, and optionally `ca.crt`, `thumbprint` or `insecure`.
	CredentialsSecretRef SecretReference `json:"credentialsSecretRef"`
	// The datacenter that holds everything else named here.
	// +kubebuilder:default=dc1
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Datacenter string `json:"datacenter,omitempty"`
	// The resource pool, such as `cluster/Resources`. A cluster's name stands for its root pool.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ResourcePool string `json:"resourcePool"`
	// The datastore cluster for disks. Storage DRS picks the member, and a burst is spread over all.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	DatastoreCluster string `json:"datastoreCluster,omitempty"`
	// The datastore for disks, instead of `datastoreCluster`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Datastore string `json:"datastore,omitempty"`
	// The name or ID of a storage policy for the VM and its disks.
	// +kubebuilder:validation:MaxLength=256
	StoragePolicy string `json:"storagePolicy,omitempty"`
	// The datastore for ISOs. Every host that runs the pool's VMs must reach it, unless its failure domain names another.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ISODatastore string `json:"isoDatastore"`
	// The network of the first adapter.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Network string `json:"network"`
	// The VM folder, from the datacenter's VM root; created if missing. Defaults to the hosted cluster's name.
	// +kubebuilder:validation:MaxLength=512
	Folder string `json:"folder,omitempty"`
	// Tags attached to every new VM: an ID, `category/name`, or a name that only one tag has.
	// +kubebuilder:validation:MaxItems=64
	VMTags []string `json:"vmTags,omitempty"`
	// The guest operating system identifier.
	// +kubebuilder:default=rhel9_64Guest
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_.-]+$`
	GuestID string `json:"guestID,omitempty"`
	// The disk controller: `pvscsi`, `lsilogic`, `lsilogic-sas` or `buslogic`.
	// +kubebuilder:default=pvscsi
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_.-]+$`
	SCSIType string `json:"scsiType,omitempty"`
	// The VM's firmware.
	// +kubebuilder:default=efi
	// +kubebuilder:validation:Enum=efi;bios
	Firmware string `json:"firmware,omitempty"`
	// The network adapter, such as `vmxnet3` or `e1000e`.
	// +kubebuilder:default=vmxnet3
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_.-]+$`
	NetworkAdapterType string `json:"networkAdapterType,omitempty"`
	// Make disks thick and eagerly zeroed instead of thin.
	DiskEagerlyScrub bool `json:"diskEagerlyScrub,omitempty"`
	// Places to spread the VMs over evenly. Each overrides part of the placement above.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	FailureDomains []FailureDomain `json:"failureDomains,omitempty"`
	// Keep DRS rules that put the pool's VMs on different hosts where it can.
	AntiAffinity bool `json:"antiAffinity,omitempty"`
}

// SecretReference names a Secret.
type SecretReference struct {
	// The Secret's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
	// Defaults to the pool's namespace. A Secret elsewhere must list the pool's namespace in its
	// annotation `agent-forge.containeroo.ch/allowed-namespaces`.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}

// FailureDomain is one place for VMs. A field left empty comes from `spec.vsphere`.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.datastore) && has(self.datastoreCluster))",message="set at most one of datastore and datastoreCluster"
type FailureDomain struct {
	// The value of the Agents' label `agent-forge.containeroo.ch/failure-domain`.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$`
	Name string `json:"name"`
	// The domain's resource pool.
	// +kubebuilder:validation:MaxLength=512
	ResourcePool string `json:"resourcePool,omitempty"`
	// The domain's datastore cluster.
	// +kubebuilder:validation:MaxLength=256
	DatastoreCluster string `json:"datastoreCluster,omitempty"`
	// The domain's datastore.
	// +kubebuilder:validation:MaxLength=256
	Datastore string `json:"datastore,omitempty"`
	// The domain's storage policy.
	// +kubebuilder:validation:MaxLength=256
	StoragePolicy string `json:"storagePolicy,omitempty"`
	// The datastore from which the domain's VMs boot the ISO. No VM becomes outdated by a change.
	// +kubebuilder:validation:MaxLength=256
	ISODatastore string `json:"isoDatastore,omitempty"`
	// The domain's network.
	// +kubebuilder:validation:MaxLength=256
	Network string `json:"network,omitempty"`
	// `Cordoned` makes no new VMs here, and `Draining` also replaces its nodes elsewhere. Unset means `Active`. No VM becomes outdated by a change.
	State DomainState `json:"state,omitempty"`
}

// TemplateSpec is the name and size of a VM.
//
// +kubebuilder:validation:XValidation:rule="!has(self.coresPerSocket) || self.numCPUs % self.coresPerSocket == 0",message="numCPUs must be a multiple of coresPerSocket"
type TemplateSpec struct {
	// VM name and hostname are `<prefix>-<4 characters>`. Defaults to `<hosted cluster>-<agent.role>`.
	// +kubebuilder:validation:MaxLength=58
	// +kubebuilder:validation:Pattern=`^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	NamePrefix string `json:"namePrefix,omitempty"`
	// Virtual CPUs.
	// +kubebuilder:default=4
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	NumCPUs int32 `json:"numCPUs,omitempty"`
	// Cores in each virtual socket. Unset leaves it to vSphere.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	CoresPerSocket int32 `json:"coresPerSocket,omitempty"`
	// Memory in MiB, a multiple of 4.
	// +kubebuilder:default=16384
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=1048576
	MemoryMiB int32 `json:"memoryMiB,omitempty"`
	// The system disk in GiB.
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=20
	// +kubebuilder:validation:Maximum=65536
	DiskGiB int32 `json:"diskGiB,omitempty"`
	// More empty disks, which are destroyed with the VM.
	// +kubebuilder:validation:MaxItems=14
	AdditionalDisks []AdditionalDisk `json:"additionalDisks,omitempty"`
	// More network adapters.
	// +kubebuilder:validation:MaxItems=9
	AdditionalNetworks []AdditionalNetwork `json:"additionalNetworks,omitempty"`
	// PCI devices of the host, one entry for each that a VM gets. They reserve all of the VM's memory, turn on
	// 64-bit MMIO, and need the firmware `efi`. A VM is made only on a host that has all of them free.
	// +kubebuilder:validation:MaxItems=16
	PCIDevices []PCIDevice `json:"pciDevices,omitempty"`
	// Give each VM a virtual TPM. It needs the firmware `efi`, and a default key provider in vCenter.
	TPM bool `json:"tpm,omitempty"`
	// Advanced settings of the VM. Keys that Poolforge sets itself are refused.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.matches('(?i)^ *(disk[.]enableuuid *$|uuid[.]|vc[.]uuid|annotation *$|agent-forge[.])'))",message="disk.EnableUUID, uuid.*, vc.uuid, annotation and agent-forge.* are set by Poolforge; remove them"
	ExtraConfig map[string]string `json:"extraConfig,omitempty"`
	// The virtual hardware version, such as `vmx-19`. Unset, a new VM gets that of `cloneFrom`, or else `vmx-15`,
	// raised only as far as `guestID`, a PCI device or a TPM needs.
	// +kubebuilder:validation:MaxLength=16
	HardwareVersion string `json:"hardwareVersion,omitempty"`
	// A vSphere template whose hardware version, options, advanced settings and extra devices the VM takes.
	// Its disks, adapters and CD-ROMs are left out, so that the VM boots into discovery.
	// +kubebuilder:validation:MaxLength=512
	CloneFrom string `json:"cloneFrom,omitempty"`
}

// AdditionalDisk is an empty disk beside the system disk.
type AdditionalDisk struct {
	// The size in GiB.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65536
	SizeGiB int32 `json:"sizeGiB"`
}

// AdditionalNetwork is an adapter beside the first.
type AdditionalNetwork struct {
	// The adapter's network.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Network string `json:"network"`
	// Defaults to `spec.vsphere.networkAdapterType`.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_.-]+$`
	AdapterType string `json:"adapterType,omitempty"`
}
