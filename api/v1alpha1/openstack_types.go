package v1alpha1

// OpenStackSpec places servers. A name must fit exactly one flavor or network.
//
// +kubebuilder:validation:XValidation:rule="has(self.flavorID) != has(self.flavorName)",message="give the flavor either as flavorID or as flavorName"
// +kubebuilder:validation:XValidation:rule="has(self.networkID) != has(self.networkName)",message="give the network either as networkID or as networkName"
// +kubebuilder:validation:XValidation:rule="has(self.subnetID) || !has(self.dhcpEnabled)",message="dhcpEnabled describes a subnet, so it needs subnetID"
// +kubebuilder:validation:XValidation:rule="!(has(self.securityGroupIDs) && size(self.securityGroupIDs) > 0 && has(self.portSecurityEnabled) && !self.portSecurityEnabled)",message="securityGroupIDs work only with portSecurityEnabled: true"
type OpenStackSpec struct {
	// The Secret with `auth-url`, `project-id`, `application-credential-id` and `application-credential-secret`, or with
	// `clouds.yaml` and perhaps `password`. It may also hold `ca.crt` and `allow-insecure-http`.
	CredentialsSecretRef SecretReference `json:"credentialsSecretRef"`

	// The entry of the Secret's `clouds.yaml`. It may be left out if there is only one.
	// +kubebuilder:validation:MaxLength=255
	CloudName string `json:"cloudName,omitempty"`

	// The region of the endpoints. Defaults to that of `clouds.yaml`, and then to the cloud's only one.
	// +kubebuilder:validation:MinLength=1
	Region string `json:"region,omitempty"`

	// Nova's availability zone. Unset leaves it to Nova.
	AvailabilityZone string `json:"availabilityZone,omitempty"`

	// The flavor's ID.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	FlavorID string `json:"flavorID,omitempty"`

	// The flavor's name, instead of `flavorID`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	FlavorName string `json:"flavorName,omitempty"`

	// The ID of the first port's network.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	NetworkID string `json:"networkID,omitempty"`

	// That network's name, instead of `networkID`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	NetworkName string `json:"networkName,omitempty"`

	// The first port's subnet. Unset leaves it to Neutron.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	SubnetID string `json:"subnetID,omitempty"`

	// The DHCP setting that the subnet must have. Poolforge never changes a subnet.
	DHCPEnabled *bool `json:"dhcpEnabled,omitempty"`

	// Whether Neutron filters the ports' traffic.
	// +kubebuilder:default=true
	PortSecurityEnabled *bool `json:"portSecurityEnabled,omitempty"`

	// The ports' security groups. With none listed a port has none, not even the project's `default`.
	SecurityGroupIDs []string `json:"securityGroupIDs,omitempty"`

	// Tags of the ports.
	// +kubebuilder:validation:MaxItems=40
	PortTags []string `json:"portTags,omitempty"`

	// How long one request may take, and how long the ISO's upload may go without progress.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=5
	// +kubebuilder:validation:Maximum=600
	APITimeoutSeconds int32 `json:"apiTimeoutSeconds,omitempty"`

	// Zones to spread the servers over evenly.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	FailureDomains []OpenStackFailureDomain `json:"failureDomains,omitempty"`

	// Make new servers in a `soft-anti-affinity` server group, so that Nova puts them on different hosts where it can.
	AntiAffinity bool `json:"antiAffinity,omitempty"`
}

// OpenStackFailureDomain is one place for servers.
type OpenStackFailureDomain struct {
	// The value of the Agents' label `agent-forge.containeroo.ch/failure-domain`.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// Nova's zone. Defaults to `name`.
	// +kubebuilder:validation:MaxLength=255
	AvailabilityZone string `json:"availabilityZone,omitempty"`

	// Cinder's zone. Defaults to that of `spec.template`.
	// +kubebuilder:validation:MaxLength=255
	VolumeAvailabilityZone string `json:"volumeAvailabilityZone,omitempty"`

	// The type of the root volume and of further disks. Defaults to that of `spec.template`.
	// +kubebuilder:validation:MaxLength=255
	VolumeType string `json:"volumeType,omitempty"`

	// The name or ID of the first port's network. Defaults to that of `spec.openstack`.
	// +kubebuilder:validation:MaxLength=255
	Network string `json:"network,omitempty"`

	// The first port's subnet. Defaults to that of `spec.openstack`, unless `network` is set.
	// +kubebuilder:validation:MaxLength=255
	SubnetID string `json:"subnetID,omitempty"`

	// `Cordoned` makes no new VMs here, and `Draining` also replaces its nodes elsewhere. Unset means `Active`. No VM becomes outdated by a change.
	State DomainState `json:"state,omitempty"`
}

// OpenStackTemplateSpec is the name and the volumes of a server. The flavor gives its CPUs and memory.
type OpenStackTemplateSpec struct {
	// A server's hostname and its record's name are `<prefix>-<4 characters>`. Defaults to `<hosted cluster>-<agent.role>`.
	// +kubebuilder:validation:MaxLength=58
	// +kubebuilder:validation:Pattern=`^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	NamePrefix string `json:"namePrefix,omitempty"`

	// The root volume in GiB.
	// +kubebuilder:default=120
	// +kubebuilder:validation:Minimum=20
	// +kubebuilder:validation:Maximum=65536
	DiskGiB int32 `json:"diskGiB,omitempty"`

	// The name or ID of the type of the root volume and of further disks. Unset leaves it to Cinder.
	VolumeType string `json:"volumeType,omitempty"`

	// The bus of the root volume and of further disks.
	// +kubebuilder:default=virtio
	// +kubebuilder:validation:Enum=virtio;scsi;sata;ide
	OSDiskBus string `json:"osDiskBus,omitempty"`

	// `Retain` keeps the root volume when its server goes. It holds for a server that was made under it, whatever is set later.
	// +kubebuilder:default=Delete
	OSVolumePolicy CleanupPolicy `json:"osVolumePolicy,omitempty"`

	// The path at which the host must show the root volume before its Agent is approved.
	// +kubebuilder:default=/dev/vda
	// +kubebuilder:validation:Pattern=`^/dev/[a-zA-Z0-9/_-]+$`
	InstallationDisk string `json:"installationDisk,omitempty"`

	// The least size of the volume that holds the discovery ISO.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65536
	DiscoveryVolumeMinGiB int32 `json:"discoveryVolumeMinGiB,omitempty"`

	// That volume's type. Unset leaves it to Cinder, whatever `volumeType` says.
	DiscoveryVolumeType string `json:"discoveryVolumeType,omitempty"`

	// The bus of the CD-ROM.
	// +kubebuilder:default=ide
	// +kubebuilder:validation:Enum=ide;scsi;sata
	DiscoveryDiskBus string `json:"discoveryDiskBus,omitempty"`

	// Cinder's zone for all volumes. Unset leaves it to Cinder, whatever the server's zone is.
	VolumeAvailabilityZone string `json:"volumeAvailabilityZone,omitempty"`

	// Metadata of all volumes. The keys that Poolforge sets itself are refused.
	VolumeMetadata map[string]string `json:"volumeMetadata,omitempty"`

	// More empty volumes, which are deleted with the server.
	// +kubebuilder:validation:MaxItems=14
	AdditionalDisks []AdditionalDisk `json:"additionalDisks,omitempty"`

	// More ports, with the first one's security settings and tags.
	// +kubebuilder:validation:MaxItems=9
	AdditionalNetworks []OpenStackNetwork `json:"additionalNetworks,omitempty"`
}

// OpenStackNetwork is a port beside the first.
type OpenStackNetwork struct {
	// The name or ID of the port's network.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Network string `json:"network"`

	// The port's subnet. Unset leaves it to Neutron.
	// +kubebuilder:validation:MaxLength=255
	SubnetID string `json:"subnetID,omitempty"`
}
