# Editing the template or the placement replaces the nodes, a quarter at a time.
# Each new VM is made before the old node goes. This needs the chart's rollouts.enabled: true. See docs/rollouts.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: rolling
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: rolling
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: rolling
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
  rollout:
    strategy: RollingUpdate
    maxUnavailable: 25%
