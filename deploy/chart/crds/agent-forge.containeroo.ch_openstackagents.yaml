---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: openstackagents.agent-forge.containeroo.ch
spec:
  group: agent-forge.containeroo.ch
  names:
    kind: OpenStackAgent
    listKind: OpenStackAgentList
    plural: openstackagents
    shortNames:
    - osa
    singular: openstackagent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.poolRef.name
      name: Pool
      type: string
    - jsonPath: .status.serverID
      name: Server
      type: string
    - jsonPath: .status.vm.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.vm.machineRef.name
      name: Machine
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.vm.agentRef.name
      name: Agent
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: OpenStackAgent stands for one server of a pool. Deleting it releases
          the server once no Machine uses it.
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
            description: The pool that the server belongs to.
            properties:
              agentMachineRef:
                description: The AgentMachine for which agent-forge-operator made
                  the server. Any Machine of the NodePool may take it.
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
              configuration:
                description: |-
                  agent-forge-operator's copy of the pool's spec. A `Retain` in its `cleanupPolicy` or `osVolumePolicy` holds for this
                  server. All else comes from the pool.
                properties:
                  agent:
                    description: What is written to the Agents of the pool's servers.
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
                        - message: must be a duration of at least 1s, such as 30m
                            or 1h30m
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1s')
                      holdOnFailure:
                        description: How long a failed VM is kept for debugging. Its
                          replacement does not wait.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30m or 2h
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('0s')
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels that make the Agent match the NodePool's
                          selector.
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
                    description: '`Delete` removes servers and Agents that are no
                      longer needed. `Retain` leaves both to a person.'
                    enum:
                    - Delete
                    - Retain
                    type: string
                  controlPlaneNamespace:
                    description: Where the Machines and AgentMachines are. Defaults
                      to `<namespace>-<hosted cluster>`.
                    maxLength: 63
                    minLength: 1
                    type: string
                  discoveryTimeoutSeconds:
                    default: 1800
                    description: |-
                      After this many seconds without a usable Agent, a server reports `AgentDiscoveryTimeout`. Nothing is deleted for it:
                      `agent.discoveryTimeout` does that.
                    format: int32
                    minimum: 60
                    type: integer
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
                    description: The discovery ISO's cache in Glance.
                    properties:
                      checkInterval:
                        description: How often to look for new content behind an unchanged
                          URL. Unset means 10m.
                        type: string
                      ejectAfterInstall:
                        description: Eject the ISO from a VM once its Agent reports
                          `Installed=True`. Only on vSphere.
                        type: boolean
                      pathPrefix:
                        description: The directory of `<sha256>.iso`. Defaults to
                          `agent-forge/<namespace>/<pool>`.
                        maxLength: 512
                        pattern: ^$|^[^/\s][^\s]*$
                        type: string
                      retainVersions:
                        default: 2
                        description: How many ISOs stay on the platform. The active
                          one, and any that a VM has attached, always do.
                        format: int32
                        maximum: 20
                        minimum: 1
                        type: integer
                    type: object
                  managementPolicy:
                    description: |-
                      `ObserveOnly` validates, plans and fills status, but changes nothing in OpenStack or on Agents.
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
                  openstack:
                    description: The cloud, the flavor and the network.
                    properties:
                      antiAffinity:
                        description: Make new servers in a `soft-anti-affinity` server
                          group, so that Nova puts them on different hosts where it
                          can.
                        type: boolean
                      apiTimeoutSeconds:
                        default: 60
                        description: How long one request may take, and how long the
                          ISO's upload may go without progress.
                        format: int32
                        maximum: 600
                        minimum: 5
                        type: integer
                      availabilityZone:
                        description: Nova's availability zone. Unset leaves it to
                          Nova.
                        type: string
                      cloudName:
                        description: The entry of the Secret's `clouds.yaml`. It may
                          be left out if there is only one.
                        maxLength: 255
                        type: string
                      credentialsSecretRef:
                        description: |-
                          The Secret with `auth-url`, `project-id`, `application-credential-id` and `application-credential-secret`, or with
                          `clouds.yaml` and perhaps `password`. It may also hold `ca.crt` and `allow-insecure-http`.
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
                      dhcpEnabled:
                        description: The DHCP setting that the subnet must have. Poolforge
                          never changes a subnet.
                        type: boolean
                      failureDomains:
                        description: Zones to spread the servers over evenly.
                        items:
                          description: OpenStackFailureDomain is one place for servers.
                          properties:
                            availabilityZone:
                              description: Nova's zone. Defaults to `name`.
                              maxLength: 255
                              type: string
                            name:
                              description: The value of the Agents' label `agent-forge.containeroo.ch/failure-domain`.
                              maxLength: 63
                              pattern: ^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$
                              type: string
                            network:
                              description: The name or ID of the first port's network.
                                Defaults to that of `spec.openstack`.
                              maxLength: 255
                              type: string
                            state:
                              description: '`Cordoned` makes no new VMs here, and
                                `Draining` also replaces its nodes elsewhere. Unset
                                means `Active`. No VM becomes outdated by a change.'
                              enum:
                              - Active
                              - Cordoned
                              - Draining
                              type: string
                            subnetID:
                              description: The first port's subnet. Defaults to that
                                of `spec.openstack`, unless `network` is set.
                              maxLength: 255
                              type: string
                            volumeAvailabilityZone:
                              description: Cinder's zone. Defaults to that of `spec.template`.
                              maxLength: 255
                              type: string
                            volumeType:
                              description: The type of the root volume and of further
                                disks. Defaults to that of `spec.template`.
                              maxLength: 255
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      flavorID:
                        description: The flavor's ID.
                        maxLength: 255
                        minLength: 1
                        type: string
                      flavorName:
                        description: The flavor's name, instead of `flavorID`.
                        maxLength: 255
                        minLength: 1
                        type: string
                      networkID:
                        description: The ID of the first port's network.
                        maxLength: 255
                        minLength: 1
                        type: string
                      networkName:
                        description: That network's name, instead of `networkID`.
                        maxLength: 255
                        minLength: 1
                        type: string
                      portSecurityEnabled:
                        default: true
                        description: Whether Neutron filters the ports' traffic.
                        type: boolean
                      portTags:
                        description: Tags of the ports.
                        items:
                          type: string
                        maxItems: 40
                        type: array
                      region:
                        description: The region of the endpoints. Defaults to that
                          of `clouds.yaml`, and then to the cloud's only one.
                        minLength: 1
                        type: string
                      securityGroupIDs:
                        description: The ports' security groups. With none listed
                          a port has none, not even the project's `default`.
                        items:
                          type: string
                        type: array
                      subnetID:
                        description: The first port's subnet. Unset leaves it to Neutron.
                        maxLength: 255
                        minLength: 1
                        type: string
                    required:
                    - credentialsSecretRef
                    type: object
                    x-kubernetes-validations:
                    - message: give the flavor either as flavorID or as flavorName
                      rule: has(self.flavorID) != has(self.flavorName)
                    - message: give the network either as networkID or as networkName
                      rule: has(self.networkID) != has(self.networkName)
                    - message: dhcpEnabled describes a subnet, so it needs subnetID
                      rule: has(self.subnetID) || !has(self.dhcpEnabled)
                    - message: 'securityGroupIDs work only with portSecurityEnabled:
                        true'
                      rule: '!(has(self.securityGroupIDs) && size(self.securityGroupIDs)
                        > 0 && has(self.portSecurityEnabled) && !self.portSecurityEnabled)'
                  rollout:
                    description: Which nodes are replaced, when, and how many at once.
                    properties:
                      maxAge:
                        description: Nodes are renewed before they are this old, such
                          as `30d`. Each falls due at a time of its own in the last
                          fifth.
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
                        - message: must be at least 1, or a percentage from 1% to
                            100%
                          rule: 'type(self) == int ? self >= 1 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                      rebalance:
                        description: Replace nodes until the active failure domains
                          differ by at most one node.
                        type: boolean
                      strategy:
                        description: '`RollingUpdate` replaces the nodes of outdated
                          VMs. Unset means `OnDelete`, which leaves them alone.'
                        enum:
                        - OnDelete
                        - RollingUpdate
                        type: string
                      windows:
                        description: Nodes are retired only while one of these is
                          open, unless a person asks for it. With none, any time will
                          do.
                        items:
                          description: Window is a stretch of time that recurs.
                          properties:
                            duration:
                              description: How long it lasts, such as `4h` or `2d`.
                              maxLength: 32
                              type: string
                            schedule:
                              description: 'When it begins, in cron form: minute,
                                hour, day of the month, month and day of the week,
                                such as `0 22 * * Sat`.'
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
                        description: How many VMs are created or destroyed at once.
                          Unset means 50.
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
                        description: When set, the spares follow the pool's recent
                          bursts and its weekly pattern, between `spares` and this
                          number.
                        format: int32
                        maximum: 2000
                        minimum: 0
                        type: integer
                      schedules:
                        description: More spares for known peaks. The largest value
                          that is active wins, over `spares` and `maxSpares` too.
                        items:
                          description: SpareSchedule asks for spares during a window.
                          properties:
                            duration:
                              description: How long it lasts, such as `4h` or `2d`.
                              maxLength: 32
                              type: string
                            schedule:
                              description: 'When it begins, in cron form: minute,
                                hour, day of the month, month and day of the week,
                                such as `0 22 * * Sat`.'
                              maxLength: 256
                              type: string
                            spares:
                              description: The spares to keep. They are made when
                                the window begins, so begin it a boot's length before
                                the peak.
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
                        description: Approved, unbound Agents kept ready so that a
                          new Machine binds at once.
                        format: int32
                        maximum: 2000
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: spares must not exceed maxSize
                      rule: '!has(self.spares) || !has(self.maxSize) || self.spares
                        <= self.maxSize'
                    - message: spares must not exceed maxSpares
                      rule: '!has(self.spares) || !has(self.maxSpares) || self.spares
                        <= self.maxSpares'
                  template:
                    description: The name and the volumes of a server.
                    properties:
                      additionalDisks:
                        description: More empty volumes, which are deleted with the
                          server.
                        items:
                          description: AdditionalDisk is an empty disk beside the
                            system disk.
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
                        description: More ports, with the first one's security settings
                          and tags.
                        items:
                          description: OpenStackNetwork is a port beside the first.
                          properties:
                            network:
                              description: The name or ID of the port's network.
                              maxLength: 255
                              minLength: 1
                              type: string
                            subnetID:
                              description: The port's subnet. Unset leaves it to Neutron.
                              maxLength: 255
                              type: string
                          required:
                          - network
                          type: object
                        maxItems: 9
                        type: array
                      discoveryDiskBus:
                        default: ide
                        description: The bus of the CD-ROM.
                        enum:
                        - ide
                        - scsi
                        - sata
                        type: string
                      discoveryVolumeMinGiB:
                        default: 2
                        description: The least size of the volume that holds the discovery
                          ISO.
                        format: int32
                        maximum: 65536
                        minimum: 1
                        type: integer
                      discoveryVolumeType:
                        description: That volume's type. Unset leaves it to Cinder,
                          whatever `volumeType` says.
                        type: string
                      diskGiB:
                        default: 120
                        description: The root volume in GiB.
                        format: int32
                        maximum: 65536
                        minimum: 20
                        type: integer
                      installationDisk:
                        default: /dev/vda
                        description: The path at which the host must show the root
                          volume before its Agent is approved.
                        pattern: ^/dev/[a-zA-Z0-9/_-]+$
                        type: string
                      namePrefix:
                        description: A server's hostname and its record's name are
                          `<prefix>-<4 characters>`. Defaults to `<hosted cluster>-<agent.role>`.
                        maxLength: 58
                        pattern: ^$|^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      osDiskBus:
                        default: virtio
                        description: The bus of the root volume and of further disks.
                        enum:
                        - virtio
                        - scsi
                        - sata
                        - ide
                        type: string
                      osVolumePolicy:
                        default: Delete
                        description: '`Retain` keeps the root volume when its server
                          goes. It holds for a server that was made under it, whatever
                          is set later.'
                        enum:
                        - Delete
                        - Retain
                        type: string
                      volumeAvailabilityZone:
                        description: Cinder's zone for all volumes. Unset leaves it
                          to Cinder, whatever the server's zone is.
                        type: string
                      volumeMetadata:
                        additionalProperties:
                          type: string
                        description: Metadata of all volumes. The keys that Poolforge
                          sets itself are refused.
                        type: object
                      volumeType:
                        description: The name or ID of the type of the root volume
                          and of further disks. Unset leaves it to Cinder.
                        type: string
                    type: object
                required:
                - agent
                - hostedClusterRef
                - infraEnvRef
                - nodePoolRef
                - openstack
                - template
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
                - message: 'scaling.maxSpares and scaling.schedules keep approved
                    Agents, so they need agent.approve: true'
                  rule: '!(has(self.agent.approve) && !self.agent.approve && has(self.scaling)
                    && (has(self.scaling.maxSpares) || has(self.scaling.schedules)))'
                - message: 'iso.ejectAfterInstall is for vSphere: a server keeps its
                    ISO volume, and boots from the root volume once that holds a system'
                  rule: '!(has(self.iso) && has(self.iso.ejectAfterInstall) && self.iso.ejectAfterInstall)'
              fixedIPAddress:
                description: The address of the server's first port, for a record
                  that is made by hand.
                type: string
              machineRef:
                description: That AgentMachine's Machine.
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
              poolRef:
                description: The pool, in the same namespace.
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
              poolUID:
                description: The pool's UID, as agent-forge-operator stored it.
                maxLength: 64
                minLength: 1
                type: string
            required:
            - poolRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: The server as last observed. The default keeps kstatus from
              taking a new object for a finished one.
            properties:
              agentRef:
                description: The server's Agent.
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
              discoveryVolumeID:
                description: The ID of the volume with the discovery ISO.
                type: string
              format:
                description: The format of this status. Where it is unset, `progress`
                  is filled once from the conditions.
                format: int32
                type: integer
              imageCacheName:
                description: The name of agent-forge-operator's ConfigMap for that
                  image.
                type: string
              imageID:
                description: agent-forge-operator's image, which is deleted with the
                  last volume that was made from it.
                type: string
              infraEnvUID:
                description: The InfraEnv of that image.
                type: string
              instanceCreatedAt:
                description: When the server was created.
                format: date-time
                type: string
              isoEjection:
                description: An ejection that agent-forge-operator had begun on vSphere.
                  It is finished whatever the pool's spec says.
                properties:
                  biosUUID:
                    description: The VM's BIOS UUID.
                    type: string
                  datacenter:
                    description: The VM's datacenter.
                    type: string
                  deviceKey:
                    description: The drive's key.
                    type: integer
                  disconnectStarted:
                    description: The drive has been told to disconnect.
                    type: boolean
                  isoPath:
                    description: The ISO in the drive.
                    type: string
                  ownerUID:
                    description: The UID in the VM's notes.
                    type: string
                  questionID:
                    description: The question that vCenter has asked about the locked
                      drive.
                    type: string
                  startedAt:
                    description: When the ejection began.
                    format: date-time
                    type: string
                  vmName:
                    description: The VM's name.
                    type: string
                required:
                - biosUUID
                - datacenter
                - deviceKey
                - isoPath
                - startedAt
                - vmName
                type: object
              isoSHA256:
                description: The digest of the ISO that the server booted.
                type: string
              isoSizeBytes:
                description: The size of that image.
                format: int64
                type: integer
              macAddress:
                description: The first port's address.
                type: string
              milestones:
                description: What has happened to the VM, at most 30 entries. `poolforge
                  describe` tells it as a story.
                items:
                  description: Milestone is something that happened to a VM. It is
                    for people to read, and no decision depends on it.
                  properties:
                    at:
                      description: When Poolforge did or saw it. Unset if it happened
                        before milestones were kept.
                      format: date-time
                      type: string
                    note:
                      description: What happened, in words.
                      type: string
                    subject:
                      description: The Agent, Machine or node that it is about, or
                        the reason of a fault.
                      type: string
                    type:
                      description: '`Created`, `AgentRegistered`, `AgentApproved`,
                        `Usable`, `Bound`, `Joined`, `Stopped`, `Recovered`, `Failed`,
                        `Released` or `Destroyed`.'
                      type: string
                  required:
                  - type
                  type: object
                type: array
              observedGeneration:
                description: The generation last acted on.
                format: int64
                type: integer
              osVolumeID:
                description: The root volume's ID.
                type: string
              pendingCreate:
                description: A create call of agent-forge-operator's that was not
                  answered.
                type: string
              phase:
                description: '`CreatingInstance`, `WaitingForDiscovery`, `WaitingForAgent`,
                  `WaitingForInstallation`, `Ready`, `Failed` or `Deleting`.'
                type: string
              portID:
                description: The first port's ID.
                type: string
              progress:
                description: How far the VM's steps have come, and which of them fail.
                properties:
                  agentSetUp:
                    description: The Agent has been given its hostname, role, labels
                      and approval, or was bound without them.
                    type: boolean
                  approvalFailure:
                    description: Why the Agent cannot be set up, while that is so.
                    properties:
                      message:
                        description: The cause and its remedy.
                        type: string
                      reason:
                        description: The cause in one word, as in a condition.
                        type: string
                    type: object
                  boundAgent:
                    description: The Agent, as `namespace/name`, that was last seen
                      bound with no Machine. If it vanishes, the VM counts as in use.
                    type: string
                  failingSince:
                    description: When the creation or start began to fail.
                    format: date-time
                    type: string
                  installed:
                    description: The VM serves a Machine, and its host has booted
                      from its disk.
                    type: boolean
                  isoEjected:
                    description: The discovery ISO has been taken out of the VM.
                    type: boolean
                  powerOffSentAt:
                    description: When a release last set out to power the VM off.
                      If a Machine takes the VM before that has happened, it is started
                      again.
                    format: date-time
                    type: string
                  provisionFailure:
                    description: Why the VM cannot be created or started, while that
                      is so.
                    properties:
                      message:
                        description: The cause and its remedy.
                        type: string
                      reason:
                        description: The cause in one word, as in a condition.
                        type: string
                    type: object
                  release:
                    description: How far the VM's release has come.
                    properties:
                      detached:
                        description: The disks that are not the VM's own, and that
                          the release takes off it.
                        items:
                          type: string
                        type: array
                      failure:
                        description: Why the release does not go on, while that is
                          so.
                        properties:
                          message:
                            description: The cause and its remedy.
                            type: string
                          reason:
                            description: The cause in one word, as in a condition.
                            type: string
                        type: object
                      result:
                        description: What became of the VM, once it is destroyed.
                        type: string
                      stage:
                        description: '`Begun`, `Destroying` or `Destroyed`.'
                        type: string
                    type: object
                  trouble:
                    description: Why a VM that was started does not run, while that
                      is so.
                    properties:
                      message:
                        description: The cause and its remedy.
                        type: string
                      reason:
                        description: The cause in one word, as in a condition.
                        type: string
                    type: object
                  upkeepFailure:
                    description: Why the VM lacks its tags or its marker, while that
                      is so. It serves Machines all the same.
                    properties:
                      message:
                        description: The cause and its remedy.
                        type: string
                      reason:
                        description: The cause in one word, as in a condition.
                        type: string
                    type: object
                type: object
              record:
                description: Where the VM is and what it was made from. Written before
                  the VM is created.
                properties:
                  addresses:
                    description: The VM's static addresses.
                    items:
                      type: string
                    type: array
                  agentNamespace:
                    description: The namespace in which the VM's Agent registers.
                    type: string
                  creatingSince:
                    description: When a create call was last about to be sent. Cleared
                      when its outcome is known.
                    format: date-time
                    type: string
                  diskFiles:
                    description: Where each of `disks` was last seen.
                    items:
                      type: string
                    type: array
                  disks:
                    description: UUIDs of the disks made with the VM, the system disk
                      first. Any other disk is detached before a destroy.
                    items:
                      type: string
                    type: array
                  ejectFailures:
                    description: How often in a row the ejection of the ISO has failed.
                    format: int32
                    type: integer
                  ejectRetryAt:
                    description: When the ejection is tried again.
                    format: date-time
                    type: string
                  failureDomain:
                    description: The VM's failure domain.
                    type: string
                  folder:
                    description: 'Where the create call went: the ID of a folder,
                      or on OpenStack the owner of what it makes.'
                    type: string
                  formerBIOSUUIDs:
                    description: BIOS UUIDs that the VM had before `vm.biosUUID`.
                      An Agent of any of them may be this VM's.
                    items:
                      type: string
                    type: array
                  id:
                    description: The VM's ID on the platform. It is a shortcut, and
                      on vSphere changes when the VM is registered again.
                    type: string
                  installationDisk:
                    description: The pool's `installationDisk` when the VM was made.
                      The host may show the system disk there, or where the pool says
                      now.
                    type: string
                  instanceUUID:
                    description: The VM's instance UUID, which no copy shares. It
                      is recorded once, and only this VM is ever changed or destroyed.
                    type: string
                  isoDatastore:
                    description: The ID of the datastore, or of the OpenStack project,
                      that holds the copy it booted.
                    type: string
                  isoPath:
                    description: The ISO that the VM booted.
                    type: string
                  isoRecipe:
                    description: The pool's `iso.recipe` for that ISO. A later one
                      with the same recipe differs only in NMStateConfigs.
                    type: string
                  isoURLHash:
                    description: A hash of the URL of the ISO that the VM booted.
                    type: string
                  keepDirectory:
                    description: The VM's directory holds a disk that is not ours,
                      so the directory stays when the VM goes.
                    type: boolean
                  keepSystemDisk:
                    description: The system disk stays when the VM goes, because the
                      pool said so when the VM was made.
                    type: boolean
                  parts:
                    description: What else was made for the VM, and is removed after
                      it.
                    items:
                      description: Part is something that was made for a VM and that
                        outlasts it unless it is removed, such as a port.
                      properties:
                        id:
                          description: Its ID on the platform.
                          type: string
                        role:
                          description: What it is for.
                          type: string
                      required:
                      - id
                      - role
                      type: object
                    type: array
                  poweredOnAt:
                    description: When the VM was powered on, or taken over.
                    format: date-time
                    type: string
                  restored:
                    description: The VM was adopted by its notes alone. It is not
                      destroyed unless an Agent or Machine of this hub knows it.
                    type: boolean
                  sendWindowSeconds:
                    description: For how many seconds that call may be sent. Unset
                      means 12.
                    format: int32
                    type: integer
                  server:
                    description: The vCenter's address, or the cloud with its project
                      and region. Only that can prove that the VM is gone.
                    type: string
                  size:
                    description: The VM's hardware.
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
                  slot:
                    description: The name of the NMStateConfig that holds the VM's
                      static addresses.
                    type: string
                  templateHash:
                    description: A hash of the template and placement that the VM
                      was made from.
                    type: string
                type: object
              scopeHash:
                description: agent-forge-operator's hash of the cloud, project and
                  region. A server is taken over only while the Secret fits it.
                type: string
              serverID:
                description: The server's ID.
                type: string
              vm:
                description: The VM, as in the pool's `ownedVMs`.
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
                    description: 'The UUID that the guest sees: `config.uuid` on vSphere,
                      the server''s ID on OpenStack.'
                    type: string
                  lastTransitionTime:
                    description: When the phase last changed.
                    format: date-time
                    type: string
                  macAddress:
                    description: The first adapter's address, in lower case with hyphens.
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
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
