---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: poolquotas.agent-forge.containeroo.ch
spec:
  group: agent-forge.containeroo.ch
  names:
    kind: PoolQuota
    listKind: PoolQuotaList
    plural: poolquotas
    shortNames:
    - pq
    singular: poolquota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Used
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PoolQuota limits all pools of some namespaces together, on both
          platforms. It is cluster-scoped.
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
            description: Whom the quota limits, and to what.
            properties:
              hard:
                description: The limits. One that is unset does not apply.
                properties:
                  cpu:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Virtual CPUs.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                  disk:
                    anyOf:
                    - type: integer
                    - type: string
                    description: The capacity of the disks that VMs are made with,
                      such as `10Ti`.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Memory, such as `512Gi`.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                  vms:
                    anyOf:
                    - type: integer
                    - type: string
                    description: The number of VMs.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                type: object
                x-kubernetes-validations:
                - message: set at least one of vms, cpu, memory and disk
                  rule: has(self.vms) || has(self.cpu) || has(self.memory) || has(self.disk)
              namespaceSelector:
                description: Selects those namespaces by their labels instead. An
                  empty selector selects all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              namespaces:
                description: The namespaces of the pools.
                items:
                  maxLength: 80
                  type: string
                  x-kubernetes-validations:
                  - message: must be the bare name of one namespace, such as team-a
                    rule: self.matches('^ *[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?
                      *$')
                maxItems: 1000
                minItems: 1
                type: array
            required:
            - hard
            type: object
            x-kubernetes-validations:
            - message: set exactly one of namespaces and namespaceSelector
              rule: has(self.namespaces) != has(self.namespaceSelector)
          status:
            default:
              observedGeneration: -1
            description: What is used. The default keeps kstatus from taking a new
              object for a finished one.
            properties:
              admitted:
                description: The VMs that may be made and have yet to be. No VM is
                  made unless it is listed here.
                items:
                  description: Admission is a quota's consent to one VM.
                  properties:
                    size:
                      description: The largest that the VM may be.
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
                    uid:
                      description: The UID of the VM's record.
                      type: string
                  required:
                  - size
                  - uid
                  type: object
                type: array
              conditions:
                description: '`Ready`, which is False while the selector is invalid
                  or selects nothing, or more is used than is allowed.'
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
              observedGeneration:
                description: The generation last acted on.
                format: int64
                type: integer
              used:
                description: The VMs that exist or are admitted, including spares
                  and those on their way out.
                properties:
                  cpu:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Virtual CPUs.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                  disk:
                    anyOf:
                    - type: integer
                    - type: string
                    description: The capacity of the disks that VMs are made with,
                      such as `10Ti`.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Memory, such as `512Gi`.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                  vms:
                    anyOf:
                    - type: integer
                    - type: string
                    description: The number of VMs.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity that is not negative, such as 40,
                        512Gi or 1.5Ti
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,19}([.][0-9]{1,9})?(m|k|[KMGTPE]i|[MGTPE])?$'')'
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
