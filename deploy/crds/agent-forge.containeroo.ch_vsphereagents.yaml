---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: vsphereagents.agent-forge.containeroo.ch
spec:
  group: agent-forge.containeroo.ch
  names:
    kind: VsphereAgent
    listKind: VsphereAgentList
    plural: vsphereagents
    shortNames:
    - va
    singular: vsphereagent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.poolRef.name
      name: Pool
      type: string
    - jsonPath: .status.vm.name
      name: VM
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
    - jsonPath: .status.record.addresses[0]
      name: Address
      priority: 1
      type: string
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
        description: VsphereAgent stands for one VM of a pool. Deleting it releases
          the VM once no Machine uses it.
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
            description: The pool that the VM belongs to.
            properties:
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
            required:
            - poolRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: The VM as last observed. The default keeps kstatus from taking
              a new object for a finished one.
            properties:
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
              format:
                description: The format of this status. Where it is unset, `progress`
                  is filled once from the conditions.
                format: int32
                type: integer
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
