# This pool only reports what it would do, and cannot be deleted. Once managementPolicy is FullControl, it makes VMs
# and keeps a failed one for two hours. See docs/capacity.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: careful
  namespace: clusters
  annotations:
    agent-forge.containeroo.ch/protected-delete: "true"
    agent-forge.containeroo.ch/paused: "false"
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: careful
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: careful
    discoveryTimeout: 15m
    holdOnFailure: 2h
  vsphere:
    credentialsSecretRef:
      name: vcenter
    datacenter: dc1
    resourcePool: cluster1/Resources
    datastoreCluster: pod1
    isoDatastore: shared1
    network: VM Network
  template:
    numCPUs: 4
    memoryMiB: 16384
    diskGiB: 120
  managementPolicy: ObserveOnly
