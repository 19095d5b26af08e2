# The pool keeps two spares, has at most 20 VMs, and creates or destroys at most 5 at once. See docs/capacity.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: warm
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: warm
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: warm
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
  scaling:
    spares: 2
    maxSize: 20
    maxConcurrent: 5
