# Each node gets the hardware settings of a vSphere template, a data disk and a second network. See docs/placement.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: storage
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: storage
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: storage
  vsphere:
    credentialsSecretRef:
      name: vcenter
    datacenter: dc1
    resourcePool: cluster1/Resources
    datastoreCluster: pod1
    isoDatastore: shared1
    network: VM Network
  template:
    cloneFrom: templates/worker-base
    numCPUs: 16
    coresPerSocket: 8
    memoryMiB: 65536
    diskGiB: 120
    additionalDisks:
      - sizeGiB: 1024
    additionalNetworks:
      - network: storage
    extraConfig:
      stealclock.enable: "TRUE"
  iso:
    ejectAfterInstall: true
