---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: vsphereagentpools.agent-forge.containeroo.ch
spec:
  group: agent-forge.containeroo.ch
  names:
    kind: VsphereAgentPool
    listKind: VsphereAgentPoolList
    plural: vsphereagentpools
    shortNames:
    - vap
    singular: vsphereagentpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.waitingAgentMachines
      name: Waiting
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.matchingAgents
      name: Agents
      type: integer
    - jsonPath: .status.vms
      name: VMs
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.outdatedVMs
      name: Outdated
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: VsphereAgentPool makes vSphere VMs for the Machines of one NodePool,
          and removes them afterwards.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The pool as it should be.
            properties:
              agent:
                description: What is written to the Agents of the pool's VMs.
                properties:
                  approve:
                    default: true
                    description: Whether Poolforge approves the Agent. When false
                      a person does, with no deadline.
                    type: boolean
                  discoveryTimeout:
                    description: |-
                      How long a powered-on VM may go without a usable Agent before it is replaced. Unset means 30m on vSphere,
                      and never on OpenStack.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 30m or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                  holdOnFailure:
                    description: How long a failed VM is kept for debugging. Its replacement
                      does not wait.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30m or 2h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s')
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels that make the Agent match the NodePool's selector.
                    maxProperties: 32
                    minProperties: 1
                    type: object
                  role:
                    default: worker
                    description: |-
                      The Agent's label `hypershift.openshift.io/nodepool-role`, and its `spec.role`. There a role that
                      assisted-service does not know, such as `infra`, becomes `worker`.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                    type: string
                required:
                - labels
                type: object
              cleanupPolicy:
                default: Delete
                description: '`Delete` removes VMs and Agents that are no longer needed.
                  `Retain` leaves both to a person.'
                enum:
                - Delete
                - Retain
                type: string
              controlPlaneNamespace:
                description: Where the Machines and AgentMachines are. Defaults to
                  `<namespace>-<hosted cluster>`.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              hostedClusterRef:
                description: The HostedCluster served, in the pool's namespace.
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              infraEnvRef:
                description: The InfraEnv with the discovery ISO, in the HostedCluster's
                  agentNamespace, else the pool's namespace.
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              iso:
                description: The discovery ISO's cache on the datastore.
                properties:
                  checkInterval:
                    description: How often to look for new content behind an unchanged
                      URL. Unset means 10m.
                    type: string
                  ejectAfterInstall:
                    description: Eject the ISO from a VM once its Agent reports `Installed=True`.
                      Only on vSphere.
                    type: boolean
                  pathPrefix:
                    description: The directory of `<sha256>.iso`. Defaults to `agent-forge/<namespace>/<pool>`.
                    maxLength: 512
                    pattern: ^$|^[^/\s][^\s]*$
                    type: string
                  retainVersions:
                    default: 2
                    description: How many ISOs stay on the platform. The active one,
                      and any that a VM has attached, always do.
                    format: int32
                    maximum: 20
                    minimum: 1
                    type: integer
                type: object
              managementPolicy:
                description: |-
                  `ObserveOnly` validates, plans and fills status, but changes nothing in vSphere or on Agents.
                  Unset means `FullControl`.
                enum:
                - FullControl
                - ObserveOnly
                type: string
              nodePoolRef:
                description: The NodePool followed, in the pool's namespace.
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
              rollout:
                description: Which nodes are replaced, when, and how many at once.
                properties:
                  maxAge:
                    description: Nodes are renewed before they are this old, such
                      as `30d`. Each falls due at a time of its own in the last fifth.
                    maxLength: 32
                    type: string
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      How many Machines may be missing or not ready through replacements of any cause: a number, or a percentage
                      rounded down to at least 1. Unset means 1.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be at least 1, or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  rebalance:
                    description: Replace nodes until the active failure domains differ
                      by at most one node.
                    type: boolean
                  strategy:
                    description: '`RollingUpdate` replaces the nodes of outdated VMs.
                      Unset means `OnDelete`, which leaves them alone.'
                    enum:
                    - OnDelete
                    - RollingUpdate
                    type: string
                  windows:
                    description: Nodes are retired only while one of these is open,
                      unless a person asks for it. With none, any time will do.
                    items:
                      description: Window is a stretch of time that recurs.
                      properties:
                        duration:
                          description: How long it lasts, such as `4h` or `2d`.
                          maxLength: 32
                          type: string
                        schedule:
                          description: 'When it begins, in cron form: minute, hour,
                            day of the month, month and day of the week, such as `0
                            22 * * Sat`.'
                          maxLength: 256
                          type: string
                        timeZone:
                          description: The zone of `schedule`, such as `Europe/Zurich`.
                            Unset means UTC.
                          maxLength: 64
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 32
                    type: array
                type: object
              scaling:
                description: Spares and limits.
                properties:
                  maxConcurrent:
                    description: How many VMs are created or destroyed at once. Unset
                      means 50.
                    format: int32
                    maximum: 200
                    minimum: 1
                    type: integer
                  maxSize:
                    description: A ceiling on all VMs of the pool. Waiting Machines
                      come before spares. Unset means 2000.
                    format: int32
                    maximum: 2000
                    minimum: 0
                    type: integer
                  maxSpares:
                    description: When set, the spares follow the pool's recent bursts
                      and its weekly pattern, between `spares` and this number.
                    format: int32
                    maximum: 2000
                    minimum: 0
                    type: integer
                  schedules:
                    description: More spares for known peaks. The largest value that
                      is active wins, over `spares` and `maxSpares` too.
                    items:
                      description: SpareSchedule asks for spares during a window.
                      properties:
                        duration:
                          description: How long it lasts, such as `4h` or `2d`.
                          maxLength: 32
                          type: string
                        schedule:
                          description: 'When it begins, in cron form: minute, hour,
                            day of the month, month and day of the week, such as `0
                            22 * * Sat`.'
                          maxLength: 256
                          type: string
                        spares:
                          description: The spares to keep. They are made when the
                            window begins, so begin it a boot's length before the
                            peak.
                          format: int32
                          maximum: 2000
                          minimum: 0
                          type: integer
                        timeZone:
                          description: The zone of `schedule`, such as `Europe/Zurich`.
                            Unset means UTC.
                          maxLength: 64
                          type: string
                      required:
                      - duration
                      - schedule
                      - spares
                      type: object
                    maxItems: 32
                    type: array
                  spares:
                    description: Approved, unbound Agents kept ready so that a new
                      Machine binds at once.
                    format: int32
                    maximum: 2000
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: spares must not exceed maxSize
                  rule: '!has(self.spares) || !has(self.maxSize) || self.spares <=
                    self.maxSize'
                - message: spares must not exceed maxSpares
                  rule: '!has(self.spares) || !has(self.maxSpares) || self.spares
                    <= self.maxSpares'
              staticAddresses:
                description: Addresses for VMs on networks without DHCP. An adapter
                  with no entry uses DHCP.
                items:
                  description: StaticAddresses gives one adapter of each VM an address
                    of one family. Two entries give it both IPv4 and IPv6.
                  properties:
                    adapter:
                      description: 'The adapter: 0 is the first, and 1 is the first
                        of `template.additionalNetworks`.'
                      format: int32
                      maximum: 9
                      minimum: 0
                      type: integer
                    count:
                      description: How many addresses to claim from `poolRef`.
                      format: int32
                      maximum: 2000
                      minimum: 1
                      type: integer
                    failureDomain:
                      description: The one failure domain that the entry is for. There
                        it replaces an entry for everywhere with the same adapter
                        and family.
                      maxLength: 63
                      type: string
                    gateway:
                      description: The default route. Unset, it is the provider's,
                        or there is none.
                      maxLength: 64
                      type: string
                    nameservers:
                      description: DNS servers, by address.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 8
                      type: array
                    poolRef:
                      description: A pool of a Cluster API IPAM provider, instead
                        of `ranges`. It is in the pool's namespace, or cluster-scoped.
                      properties:
                        apiGroup:
                          default: ipam.cluster.x-k8s.io
                          description: The group of the pool's kind.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        kind:
                          description: The pool's kind, such as `InClusterIPPool`
                            or `GlobalInClusterIPPool`.
                          maxLength: 63
                          pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                          type: string
                        name:
                          description: The pool's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    prefix:
                      description: The length of the subnet's prefix. Unset, it is
                        that of the CIDR in `ranges`, or the provider's.
                      format: int32
                      maximum: 128
                      minimum: 1
                      type: integer
                    ranges:
                      description: |-
                        Addresses of one subnet: `192.0.2.21 - 192.0.2.40`, `192.0.2.50` or `192.0.2.64/26`. A CIDR leaves out the subnet's
                        network and broadcast addresses, gateways and name servers. Any other range must not include them.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    searchDomains:
                      description: DNS search domains.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 6
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of ranges and poolRef
                    rule: has(self.ranges) != has(self.poolRef)
                  - message: 'poolRef and count go together: count is how many addresses
                      to claim'
                    rule: has(self.poolRef) == has(self.count)
                maxItems: 64
                type: array
              template:
                description: The name and size of a VM.
                properties:
                  additionalDisks:
                    description: More empty disks, which are destroyed with the VM.
                    items:
                      description: AdditionalDisk is an empty disk beside the system
                        disk.
                      properties:
                        sizeGiB:
                          description: The size in GiB.
                          format: int32
                          maximum: 65536
                          minimum: 1
                          type: integer
                      required:
                      - sizeGiB
                      type: object
                    maxItems: 14
                    type: array
                  additionalNetworks:
                    description: More network adapters.
                    items:
                      description: AdditionalNetwork is an adapter beside the first.
                      properties:
                        adapterType:
                          description: Defaults to `spec.vsphere.networkAdapterType`.
                          maxLength: 64
                          pattern: ^[A-Za-z0-9_.-]+$
                          type: string
                        network:
                          description: The adapter's network.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - network
                      type: object
                    maxItems: 9
                    type: array
                  cloneFrom:
                    description: |-
                      A vSphere template whose hardware version, options, advanced settings and extra devices the VM takes.
                      Its disks, adapters and CD-ROMs are left out, so that the VM boots into discovery.
                    maxLength: 512
                    type: string
                  coresPerSocket:
                    description: Cores in each virtual socket. Unset leaves it to
                      vSphere.
                    format: int32
                    maximum: 128
                    minimum: 1
                    type: integer
                  diskGiB:
                    default: 100
                    description: The system disk in GiB.
                    format: int32
                    maximum: 65536
                    minimum: 20
                    type: integer
                  extraConfig:
                    additionalProperties:
                      type: string
                    description: Advanced settings of the VM. Keys that Poolforge
                      sets itself are refused.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: disk.EnableUUID, uuid.*, vc.uuid, annotation and agent-forge.*
                        are set by Poolforge; remove them
                      rule: self.all(k, !k.matches('(?i)^ *(disk[.]enableuuid *$|uuid[.]|vc[.]uuid|annotation
                        *$|agent-forge[.])'))
                  hardwareVersion:
                    description: |-
                      The virtual hardware version, such as `vmx-19`. Unset, a new VM gets that of `cloneFrom`, or else `vmx-15`,
                      raised only as far as `guestID`, a PCI device or a TPM needs.
                    maxLength: 16
                    type: string
                  memoryMiB:
                    default: 16384
                    description: Memory in MiB, a multiple of 4.
                    format: int32
                    maximum: 1048576
                    minimum: 1024
                    type: integer
                  namePrefix:
                    description: VM name and hostname are `<prefix>-<4 characters>`.
                      Defaults to `<hosted cluster>-<agent.role>`.
                    maxLength: 58
                    pattern: ^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  numCPUs:
                    default: 4
                    description: Virtual CPUs.
                    format: int32
                    maximum: 128
                    minimum: 1
                    type: integer
                  pciDevices:
                    description: |-
                      PCI devices of the host, one entry for each that a VM gets. They reserve all of the VM's memory, turn on
                      64-bit MMIO, and need the firmware `efi`. A VM is made only on a host that has all of them free.
                    items:
                      description: 'PCIDevice is one device of a host: a whole card
                        by Dynamic DirectPath, or a share of a GPU.'
                      properties:
                        deviceID:
                          anyOf:
                          - type: integer
                          - type: string
                          description: The card's type, in hexadecimal and in quotes,
                            such as `"20b5"`.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: write the ID in quotes, as four hexadecimal digits
                            rule: type(self) == string || (self >= 0 && self <= 65535)
                        vendorID:
                          anyOf:
                          - type: integer
                          - type: string
                          description: The card's vendor, in hexadecimal and in quotes,
                            such as `"10de"`.
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: write the ID in quotes, as four hexadecimal digits
                            rule: type(self) == string || (self >= 0 && self <= 65535)
                        vgpuProfile:
                          description: A vGPU profile, such as `grid_a100-20c`, instead
                            of the two IDs.
                          maxLength: 128
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set either vendorID and deviceID, or vgpuProfile
                        rule: 'has(self.vgpuProfile) ? !has(self.vendorID) && !has(self.deviceID)
                          : has(self.vendorID) && has(self.deviceID)'
                    maxItems: 16
                    type: array
                  tpm:
                    description: Give each VM a virtual TPM. It needs the firmware
                      `efi`, and a default key provider in vCenter.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: numCPUs must be a multiple of coresPerSocket
                  rule: '!has(self.coresPerSocket) || self.numCPUs % self.coresPerSocket
                    == 0'
              vsphere:
                description: The vCenter, the placement and the virtual hardware.
                properties:
                  antiAffinity:
                    description: Keep DRS rules that put the pool's VMs on different
                      hosts where it can.
                    type: boolean
                  credentialsSecretRef:
                    description: The Secret with `server`, `username` and `password`,
                      and optionally `ca.crt`, `thumbprint` or `insecure`.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: |-
                          Defaults to the pool's namespace. A Secret elsewhere must list the pool's namespace in its
                          annotation `agent-forge.containeroo.ch/allowed-namespaces`.
                        maxLength: 63
                        pattern: ^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  datacenter:
                    default: dc1
                    description: The datacenter that holds everything else named here.
                    maxLength: 256
                    minLength: 1
                    type: string
                  datastore:
                    description: The datastore for disks, instead of `datastoreCluster`.
                    maxLength: 256
                    minLength: 1
                    type: string
                  datastoreCluster:
                    description: The datastore cluster for disks. Storage DRS picks
                      the member, and a burst is spread over all.
                    maxLength: 256
                    minLength: 1
                    type: string
                  diskEagerlyScrub:
                    description: Make disks thick and eagerly zeroed instead of thin.
                    type: boolean
                  failureDomains:
                    description: Places to spread the VMs over evenly. Each overrides
                      part of the placement above.
                    items:
                      description: FailureDomain is one place for VMs. A field left
                        empty comes from `spec.vsphere`.
                      properties:
                        datastore:
                          description: The domain's datastore.
                          maxLength: 256
                          type: string
                        datastoreCluster:
                          description: The domain's datastore cluster.
                          maxLength: 256
                          type: string
                        isoDatastore:
                          description: The datastore from which the domain's VMs boot
                            the ISO. No VM becomes outdated by a change.
                          maxLength: 256
                          type: string
                        name:
                          description: The value of the Agents' label `agent-forge.containeroo.ch/failure-domain`.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                          type: string
                        network:
                          description: The domain's network.
                          maxLength: 256
                          type: string
                        resourcePool:
                          description: The domain's resource pool.
                          maxLength: 512
                          type: string
                        state:
                          description: '`Cordoned` makes no new VMs here, and `Draining`
                            also replaces its nodes elsewhere. Unset means `Active`.
                            No VM becomes outdated by a change.'
                          enum:
                          - Active
                          - Cordoned
                          - Draining
                          type: string
                        storagePolicy:
                          description: The domain's storage policy.
                          maxLength: 256
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set at most one of datastore and datastoreCluster
                        rule: '!(has(self.datastore) && has(self.datastoreCluster))'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  firmware:
                    default: efi
                    description: The VM's firmware.
                    enum:
                    - efi
                    - bios
                    type: string
                  folder:
                    description: The VM folder, from the datacenter's VM root; created
                      if missing. Defaults to the hosted cluster's name.
                    maxLength: 512
                    type: string
                  guestID:
                    default: rhel9_64Guest
                    description: The guest operating system identifier.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_.-]+$
                    type: string
                  isoDatastore:
                    description: The datastore for ISOs. Every host that runs the
                      pool's VMs must reach it, unless its failure domain names another.
                    maxLength: 256
                    minLength: 1
                    type: string
                  network:
                    description: The network of the first adapter.
                    maxLength: 256
                    minLength: 1
                    type: string
                  networkAdapterType:
                    default: vmxnet3
                    description: The network adapter, such as `vmxnet3` or `e1000e`.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_.-]+$
                    type: string
                  resourcePool:
                    description: The resource pool, such as `cluster/Resources`. A
                      cluster's name stands for its root pool.
                    maxLength: 512
                    minLength: 1
                    type: string
                  scsiType:
                    default: pvscsi
                    description: 'The disk controller: `pvscsi`, `lsilogic`, `lsilogic-sas`
                      or `buslogic`.'
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_.-]+$
                    type: string
                  storagePolicy:
                    description: The name or ID of a storage policy for the VM and
                      its disks.
                    maxLength: 256
                    type: string
                  vmTags:
                    description: 'Tags attached to every new VM: an ID, `category/name`,
                      or a name that only one tag has.'
                    items:
                      type: string
                    maxItems: 64
                    type: array
                required:
                - credentialsSecretRef
                - isoDatastore
                - network
                - resourcePool
                type: object
                x-kubernetes-validations:
                - message: set exactly one of datastore and datastoreCluster
                  rule: has(self.datastore) != has(self.datastoreCluster)
            required:
            - agent
            - hostedClusterRef
            - infraEnvRef
            - nodePoolRef
            - template
            - vsphere
            type: object
            x-kubernetes-validations:
            - message: 'rollout.strategy RollingUpdate needs cleanupPolicy Delete:
                a retained VM would be bound again'
              rule: '!(has(self.rollout) && has(self.rollout.strategy) && self.rollout.strategy
                == ''RollingUpdate'' && has(self.cleanupPolicy) && self.cleanupPolicy
                == ''Retain'')'
            - message: 'scaling.spares are approved Agents, so they need agent.approve:
                true'
              rule: '!(has(self.agent.approve) && !self.agent.approve && has(self.scaling)
                && has(self.scaling.spares) && self.scaling.spares > 0)'
            - message: 'scaling.maxSpares and scaling.schedules keep approved Agents,
                so they need agent.approve: true'
              rule: '!(has(self.agent.approve) && !self.agent.approve && has(self.scaling)
                && (has(self.scaling.maxSpares) || has(self.scaling.schedules)))'
          status:
            default:
              observedGeneration: -1
            description: The pool as last observed. The default keeps kstatus from
              taking a new object for a finished one.
            properties:
              addresses:
                description: The static addresses, if the pool has any.
                properties:
                  claims:
                    description: The pool's IPAddressClaims.
                    format: int32
                    type: integer
                  entries:
                    description: One for each entry of `spec.staticAddresses`, in
                      its order.
                    items:
                      description: AddressCounts are the addresses of one entry of
                        `spec.staticAddresses`.
                      properties:
                        free:
                          description: Addresses left for further VMs, whether or
                            not they have a slot yet. The count ends at 1,000,000.
                          format: int32
                          type: integer
                        used:
                          description: Addresses that the pool's VMs have, retained
                            ones included.
                          format: int32
                          type: integer
                      type: object
                    type: array
                  readySlots:
                    description: 'Those that a new VM can take at once: they are free,
                      and in the active ISO.'
                    format: int32
                    type: integer
                  slots:
                    description: The pool's NMStateConfigs.
                    format: int32
                    type: integer
                type: object
              agentMachines:
                description: The NodePool's AgentMachines that are not being deleted.
                format: int32
                type: integer
              agentMachinesWithoutAgent:
                description: Unready AgentMachines with no Agent. While above zero,
                  no surplus Agent is removed.
                format: int32
                type: integer
              antiAffinity:
                description: The DRS rules or the server group that the pool keeps.
                properties:
                  clusters:
                    description: IDs of the clusters that may hold a rule.
                    items:
                      type: string
                    type: array
                  groups:
                    description: Names of the server groups that may exist.
                    items:
                      type: string
                    type: array
                  members:
                    description: A hash of the VMs that are kept apart.
                    type: string
                type: object
              availableAgents:
                description: Matching Agents that are not bound.
                format: int32
                type: integer
              backoff:
                description: Set while VMs keep failing.
                properties:
                  failures:
                    description: Consecutive rounds of VMs that failed.
                    format: int32
                    type: integer
                  lastFailure:
                    description: When the last round failed.
                    format: date-time
                    type: string
                  message:
                    description: The last failure.
                    type: string
                  retryAt:
                    description: No VM is created before this time.
                    format: date-time
                    type: string
                required:
                - failures
                - lastFailure
                - retryAt
                type: object
              boundAgents:
                description: Matching Agents that are bound.
                format: int32
                type: integer
              conditions:
                description: '`Ready` and the conditions it derives from.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              demandDeficit:
                description: Waiting Machines for which there is no free Agent and
                  no VM on its way.
                format: int32
                type: integer
              demandHistory:
                description: The demand that the pool has seen while `scaling.maxSpares`
                  was set.
                properties:
                  days:
                    description: The days of the last four weeks on which Machines
                      came.
                    items:
                      description: DemandDay is the demand of one day.
                      properties:
                        bursts:
                          description: For each half hour in which Machines came,
                            the most that came within ten minutes, such as `07:30=6
                            12:00=1`.
                          type: string
                        date:
                          description: The day in UTC, such as `2026-03-30`.
                          type: string
                      required:
                      - bursts
                      - date
                      type: object
                    type: array
                  since:
                    description: When the pool began to keep it.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              desiredReplicas:
                description: The same as `agentMachines`.
                format: int32
                type: integer
              failedDomains:
                description: Failure domains to which `rollout.rebalance` moves no
                  node, until a VM succeeds there or the spec is edited.
                items:
                  description: FailedDomain is a failure domain in which a VM has
                    failed, and none has succeeded since.
                  properties:
                    at:
                      description: When the VM failed.
                      format: date-time
                      type: string
                    name:
                      description: The domain's name.
                      type: string
                  required:
                  - at
                  - name
                  type: object
                type: array
              format:
                description: The format of this status. Where it is unset, `survey`
                  and `iso.checkedGeneration` are filled once from the conditions.
                format: int32
                type: integer
              fullDomains:
                description: Failure domains that are avoided after a capacity fault.
                items:
                  description: FullDomain is a failure domain that ran out of capacity.
                  properties:
                    name:
                      description: The domain's name.
                      type: string
                    until:
                      description: When it is tried again.
                      format: date-time
                      type: string
                  required:
                  - name
                  - until
                  type: object
                type: array
              iso:
                description: The active ISO and its predecessors.
                properties:
                  checkedAt:
                    description: When the image service was last asked.
                    format: date-time
                    type: string
                  checkedGeneration:
                    description: The pool's generation at the last check that came
                      to an end, well or badly.
                    format: int64
                    type: integer
                  datastore:
                    description: The ID of the datastore, or of the OpenStack project,
                      that holds the file.
                    type: string
                  datastoreFailures:
                    description: The ISO datastores that are failing, if the failure
                      domains have several.
                    items:
                      description: ISODatastoreFailure is a fault of one of a pool's
                        several ISO datastores.
                      properties:
                        count:
                          description: Consecutive failures.
                          format: int32
                          type: integer
                        datastore:
                          description: The datastore's ID.
                          type: string
                        message:
                          description: The cause and the remedy.
                          type: string
                        reason:
                          description: The cause in one word.
                          type: string
                        request:
                          description: Identifies the URL and the refresh requests
                            that failed. A new one is tried at once.
                          type: string
                        retryAt:
                          description: When the next attempt is due.
                          format: date-time
                          type: string
                      required:
                      - count
                      - datastore
                      - message
                      - reason
                      - request
                      - retryAt
                      type: object
                    type: array
                  failure:
                    description: Set while downloads keep failing.
                    properties:
                      count:
                        description: Consecutive failures.
                        format: int32
                        type: integer
                      request:
                        description: Identifies the URL and the refresh requests that
                          failed. A new one is tried at once.
                        type: string
                      retryAt:
                        description: When the next attempt is due.
                        format: date-time
                        type: string
                    required:
                    - count
                    - request
                    - retryAt
                    type: object
                  forceRefreshToken:
                    description: The last value of the `force-iso-refresh` annotation
                      that was handled.
                    type: string
                  history:
                    description: The pool's ISOs on the platform, newest first, with
                      an entry for each copy.
                    items:
                      description: ISOVersion is one file of the cache.
                      properties:
                        datastore:
                          description: The ID of the datastore, or of the OpenStack
                            project, that holds the file.
                          type: string
                        path:
                          description: The file's path there.
                          type: string
                        sha256:
                          description: The file's digest.
                          type: string
                        sizeBytes:
                          description: The file's size.
                          format: int64
                          type: integer
                        state:
                          description: '`Unfinished` while a copy is being written
                            or is missing, and `Unused` once no failure domain boots
                            from its datastore. Otherwise unset.'
                          type: string
                        uploadedAt:
                          description: When the file was uploaded.
                          format: date-time
                          type: string
                      required:
                      - path
                      - sha256
                      type: object
                    type: array
                  infraEnvUID:
                    description: The UID of the InfraEnv that the ISO registers hosts
                      with.
                    type: string
                  lastModified:
                    description: The image service's `Last-Modified` for this content.
                    type: string
                  path:
                    description: The file's path there.
                    type: string
                  pending:
                    description: A file being uploaded, recorded first so that a crash
                      cannot leave it behind.
                    properties:
                      datastore:
                        description: The ID of the datastore, or of the OpenStack
                          project, that holds the file.
                        type: string
                      lastModified:
                        description: The image service's `Last-Modified` for this
                          content.
                        type: string
                      path:
                        description: The file's path there.
                        type: string
                      recipe:
                        description: Hashes of what the ISO was built from, other
                          than the NMStateConfigs.
                        type: string
                      request:
                        description: Identifies the URL and the refresh requests that
                          the file answers.
                        type: string
                      sha256:
                        description: The file's digest.
                        type: string
                      sizeBytes:
                        description: The file's size.
                        format: int64
                        type: integer
                      slots:
                        description: The keys of the pool's slots that the ISO is
                          proven to hold, with a space between them.
                        type: string
                      state:
                        description: '`Unfinished` while a copy is being written or
                          is missing, and `Unused` once no failure domain boots from
                          its datastore. Otherwise unset.'
                        type: string
                      uploadedAt:
                        description: When the file was uploaded.
                        format: date-time
                        type: string
                    required:
                    - path
                    - request
                    - sha256
                    type: object
                  progress:
                    description: How far the running transfer is.
                    properties:
                      bytes:
                        description: Bytes done in this step.
                        format: int64
                        type: integer
                      step:
                        description: '`Downloading` or `Uploading`.'
                        type: string
                      totalBytes:
                        description: Bytes in all, if known.
                        format: int64
                        type: integer
                    required:
                    - bytes
                    - step
                    type: object
                  recipe:
                    description: Hashes of what the ISO was built from, other than
                      the NMStateConfigs.
                    type: string
                  sha256:
                    description: The file's digest.
                    type: string
                  signalHandled:
                    description: Identifies the last `refresh-iso` signal handled.
                    type: string
                  signalReceived:
                    description: Identifies the last `refresh-iso` signal received.
                    type: string
                  sizeBytes:
                    description: The file's size.
                    format: int64
                    type: integer
                  slots:
                    description: The keys of the pool's slots that the ISO is proven
                      to hold, with a space between them.
                    type: string
                  uploadedAt:
                    description: When the file was uploaded.
                    format: date-time
                    type: string
                  url:
                    description: The download URL with its credential removed.
                    type: string
                  urlHash:
                    description: A hash of the whole URL.
                    type: string
                type: object
              matchingAgents:
                description: Agents that carry `agent.labels`. Those of another pool
                  that this NodePool cannot take are counted again only at the next
                  plan.
                format: int32
                type: integer
              networks:
                description: The networks that the spec names, if the pool has static
                  addresses.
                items:
                  description: DomainNetworks are the networks of a new VM in one
                    failure domain.
                  properties:
                    domain:
                      description: The failure domain.
                      type: string
                    networks:
                      description: One for each adapter.
                      items:
                        description: Network is a network as the platform knows it,
                          however the spec names it.
                        properties:
                          id:
                            description: Its ID.
                            type: string
                          name:
                            description: Its name, without a path.
                            type: string
                        required:
                        - id
                        - name
                        type: object
                      type: array
                  type: object
                type: array
              nextSerial:
                description: The number from which the next VM's name derives.
                format: int64
                type: integer
              observedGeneration:
                description: The generation last acted on.
                format: int64
                type: integer
              outdatedVMs:
                description: VMs made from an earlier template, placement or ISO URL.
                format: int32
                type: integer
              ownedVMs:
                description: One entry for each VM's record.
                items:
                  description: VMStatus is the identity and phase of a VM.
                  properties:
                    agentRef:
                      description: The VM's Agent.
                      properties:
                        apiVersion:
                          description: API version of the referent.
                          type: string
                        fieldPath:
                          description: |-
                            If referring to a piece of an object instead of an entire object, this string
                            should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                            For example, if the object reference is to a container within a pod, this would take on a value like:
                            "spec.containers{name}" (where "name" refers to the name of the container that triggered
                            the event) or if no container name is specified "spec.containers[2]" (container with
                            index 2 in this pod). This syntax is chosen only to have some well-defined way of
                            referencing a part of an object.
                          type: string
                        kind:
                          description: |-
                            Kind of the referent.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                          type: string
                        name:
                          description: |-
                            Name of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        namespace:
                          description: |-
                            Namespace of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                          type: string
                        resourceVersion:
                          description: |-
                            Specific resourceVersion to which this reference is made, if any.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                          type: string
                        uid:
                          description: |-
                            UID of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    biosUUID:
                      description: 'The UUID that the guest sees: `config.uuid` on
                        vSphere, the server''s ID on OpenStack.'
                      type: string
                    lastTransitionTime:
                      description: When the phase last changed.
                      format: date-time
                      type: string
                    macAddress:
                      description: The first adapter's address, in lower case with
                        hyphens.
                      type: string
                    machineRef:
                      description: The Machine that the VM serves or served.
                      properties:
                        apiVersion:
                          description: API version of the referent.
                          type: string
                        fieldPath:
                          description: |-
                            If referring to a piece of an object instead of an entire object, this string
                            should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                            For example, if the object reference is to a container within a pod, this would take on a value like:
                            "spec.containers{name}" (where "name" refers to the name of the container that triggered
                            the event) or if no container name is specified "spec.containers[2]" (container with
                            index 2 in this pod). This syntax is chosen only to have some well-defined way of
                            referencing a part of an object.
                          type: string
                        kind:
                          description: |-
                            Kind of the referent.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                          type: string
                        name:
                          description: |-
                            Name of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        namespace:
                          description: |-
                            Namespace of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                          type: string
                        resourceVersion:
                          description: |-
                            Specific resourceVersion to which this reference is made, if any.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                          type: string
                        uid:
                          description: |-
                            UID of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    name:
                      description: The name that the VM was created with.
                      type: string
                    ownerUID:
                      description: The UID that names the VM's owner on the platform.
                        A VM is taken over only if it carries this one.
                      type: string
                    phase:
                      description: '`Provisioning`, `Available`, `Bound`, `Released`
                        or `Orphaned`.'
                      type: string
                    reason:
                      description: Why the VM is in this phase.
                      type: string
                    source:
                      description: How agent-forge-operator came to know the VM. One
                        that it knew only by its Agent, `DiscoveredAgent`, is never
                        destroyed.
                      enum:
                      - VsphereAgent
                      - DiscoveredAgent
                      type: string
                  required:
                  - name
                  type: object
                type: array
              plannedActions:
                description: The first 20 actions of the latest plan.
                items:
                  description: PlannedAction is one thing that the pool does, or would
                    do if it were allowed to act.
                  properties:
                    name:
                      description: The object acted on, if it has a name yet.
                      type: string
                    reason:
                      description: Why.
                      type: string
                    type:
                      description: '`CreateVM`, `DeleteVM`, `DeleteAgent`, `PatchAgent`,
                        `PatchAgentMachine`, `DeleteMachine` or `Noop`.'
                      type: string
                  required:
                  - reason
                  - type
                  type: object
                type: array
              plannedWith:
                description: The settings of the worker that made the latest plan.
                type: string
              quota:
                description: How the pool stands with its PoolQuotas, if any covers
                  it.
                properties:
                  heldBy:
                    description: The PoolQuota that keeps the pool from a VM that
                      it wants, if any does.
                    type: string
                  leaving:
                    description: The VMs that it is removing.
                    format: int32
                    type: integer
                  plannedWith:
                    description: Identifies the room that the latest plan had. The
                      pool is planned again when that changes.
                    type: string
                  spares:
                    description: The unbound VMs that it would give up for another
                      pool's Machines.
                    format: int32
                    type: integer
                  successors:
                    description: Those of them that follow a node which it has retired.
                      Their room is kept even from other pools' Machines.
                    format: int32
                    type: integer
                  waiting:
                    description: The VMs that its Machines lack, and that only a quota
                      can keep it from making.
                    format: int32
                    type: integer
                type: object
              readyReplicas:
                description: VMs that serve a Machine and are installed.
                format: int32
                type: integer
              rollout:
                description: The replacement of nodes.
                properties:
                  checkRequest:
                    description: Set while a node has to go before its replacement
                      is made. `survey.templateCheck` is the answer.
                    properties:
                      forDevices:
                        description: The platform has refused a new VM, and the pool
                          takes a lack of PCI devices for the cause.
                        type: boolean
                      generation:
                        description: The generation of the spec.
                        format: int64
                        type: integer
                      vm:
                        description: The record of the node's VM.
                        type: string
                    type: object
                  doNotDisrupt:
                    description: The VMs that the annotation `do-not-disrupt` protects.
                    items:
                      type: string
                    type: array
                  due:
                    description: The nodes that wait to be replaced.
                    format: int32
                    type: integer
                  machines:
                    description: How many Machines the NodePool has once those are
                      replaced.
                    format: int32
                    type: integer
                  nextRenewal:
                    description: When the next node falls due for `maxAge`.
                    format: date-time
                    type: string
                  nextWindow:
                    description: When the next window opens.
                    format: date-time
                    type: string
                  replacing:
                    description: The nodes that were retired, and whose replacements
                      are not ready nodes yet.
                    items:
                      description: Replacement is a node that Poolforge has retired.
                        It is recorded before the Machine is deleted.
                      properties:
                        cause:
                          description: Why it was retired.
                          type: string
                        goneAt:
                          description: When the Machine was first seen to be gone.
                          format: date-time
                          type: string
                        machine:
                          description: The node's Machine.
                          type: string
                        retiredAt:
                          description: When it was retired.
                          format: date-time
                          type: string
                        vm:
                          description: The record of the node's VM.
                          type: string
                      required:
                      - cause
                      - machine
                      - retiredAt
                      - vm
                      type: object
                    type: array
                  windowOpenUntil:
                    description: When the window that is open closes.
                    format: date-time
                    type: string
                type: object
              spares:
                description: The spares, if `scaling.schedules` or `scaling.maxSpares`
                  can change their number.
                properties:
                  message:
                    description: The reason in words.
                    type: string
                  reason:
                    description: '`Fixed`, `Schedule`, `RecentBursts` or `WeeklyPattern`.'
                    type: string
                  wanted:
                    description: The number of spares.
                    format: int32
                    type: integer
                type: object
              survey:
                description: What the last look at the platform found.
                properties:
                  drifted:
                    description: A marker or an anti-affinity rule on the platform
                      needs mending.
                    type: boolean
                  flavor:
                    description: The CPUs and the memory of a new VM, where the spec
                      gives them by a flavor.
                    properties:
                      cpus:
                        description: Virtual CPUs.
                        format: int32
                        type: integer
                      diskBytes:
                        description: The capacity of the disks that the VM was made
                          with. Volumes of others do not count.
                        format: int64
                        type: integer
                      memoryMiB:
                        description: Memory.
                        format: int64
                        type: integer
                    type: object
                  planRequested:
                    description: When the watcher last asked for a new plan, because
                      `plannedWith` differs from its own settings, the slots need
                      work or a quota has other room.
                    type: string
                  readyGeneration:
                    description: The generation for which the login worked and every
                      name was found. Unset while something is wrong.
                    format: int64
                    type: integer
                  secretVersion:
                    description: The resourceVersion of the Secret that was last read.
                      When it changes, work that has failed is tried again at once.
                    type: string
                  stalledGeneration:
                    description: The generation for which the login or a name failed
                      in a way that needs a person. Unset otherwise.
                    format: int64
                    type: integer
                  strayVMs:
                    description: Some VMs carry the pool's marker and have no record.
                    type: boolean
                  templateCheck:
                    description: The answer to `rollout.checkRequest`.
                    properties:
                      failure:
                        description: What is wrong. Unset if nothing is.
                        properties:
                          message:
                            description: The cause and its remedy.
                            type: string
                          reason:
                            description: The cause in one word, as in a condition.
                            type: string
                        type: object
                      request:
                        description: The `rollout.checkRequest` that this answers.
                          Unset if the platform could not be asked.
                        properties:
                          forDevices:
                            description: The platform has refused a new VM, and the
                              pool takes a lack of PCI devices for the cause.
                            type: boolean
                          generation:
                            description: The generation of the spec.
                            format: int64
                            type: integer
                          vm:
                            description: The record of the node's VM.
                            type: string
                        type: object
                    type: object
                type: object
              unreadyAgentMachines:
                description: 'AgentMachines whose `Ready` is not True: waiting or
                  installing.'
                format: int32
                type: integer
              vms:
                description: All VMs of the pool.
                format: int32
                type: integer
              waitingAgentMachines:
                description: AgentMachines that report `NoSuitableAgents`.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
