# A pool in the state that agent-forge-operator leaves behind: a node, and a VM that is still to be approved.
# The test fills in what depends on the sandbox, and new UUIDs.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: workers
  finalizers: [agent-forge.containeroo.ch/vsphere-agent-pool]
spec:
  nodePoolRef: {name: workers}
  agent: {labels: {rack: r7}}
  template: {namePrefix: old, diskGiB: 120}
  vsphere: {datacenter: DC0, resourcePool: DC0_C0/Resources, datastoreCluster: DC0_POD0, isoDatastore: LocalDS_0, network: VM Network, folder: inherited}
status:
  observedGeneration: 1
  conditions:
    - {type: Ready, status: "True", reason: Reconciled, message: fine, observedGeneration: 1, lastTransitionTime: "2025-03-01T08:00:00Z"}
    - {type: VsphereReady, status: "True", reason: Ready, message: fine, observedGeneration: 1, lastTransitionTime: "2025-03-01T08:00:00Z"}
    - {type: ISOReady, status: "True", reason: ISOReady, message: fine, observedGeneration: 1, lastTransitionTime: "2025-03-01T08:00:00Z"}
  iso:
    url: $ISO_URL
    path: agent-forge/inherited/workers/0a1b.iso
    sha256: 0a1b
    sizeBytes: 262144
    uploadedAt: "2025-03-01T08:00:00Z"
    checkedAt: "2025-03-01T08:00:00Z"
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgent
metadata:
  name: old-node
  finalizers: [agent-forge.containeroo.ch/vsphere-agent]
  annotations: {agent-forge.containeroo.ch/vm-name: old-node}
  labels: {agent-forge.containeroo.ch/vsphere-agent-pool: workers, agent-forge.containeroo.ch/agent-machine: old-node}
spec:
  poolRef: {name: workers}
status:
  observedGeneration: 1
  conditions:
    - {type: Ready, status: "True", reason: VMCreated, message: made, observedGeneration: 1, lastTransitionTime: "2025-03-01T08:01:00Z"}
  vm: {name: old-node, biosUUID: $UUID, phase: Bound, reason: AgentBound, lastTransitionTime: "2025-03-01T08:09:00Z"}
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgent
metadata:
  name: old-newcomer
  finalizers: [agent-forge.containeroo.ch/vsphere-agent]
  annotations: {agent-forge.containeroo.ch/vm-name: old-newcomer}
  labels: {agent-forge.containeroo.ch/vsphere-agent-pool: workers, agent-forge.containeroo.ch/agent-machine: old-newcomer}
spec:
  poolRef: {name: workers}
status:
  observedGeneration: 1
  conditions:
    - {type: Ready, status: "True", reason: VMCreated, message: made, observedGeneration: 1, lastTransitionTime: "2025-03-01T08:02:00Z"}
  vm: {name: old-newcomer, biosUUID: $UUID, phase: Provisioning, reason: AgentNotDiscovered, lastTransitionTime: "2025-03-01T08:02:00Z"}
