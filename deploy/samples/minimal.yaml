# This is the least that a vSphere pool needs. The other vSphere samples use this Secret too.
# `poolforge init` writes such a pool with the names of your own site.
apiVersion: v1
kind: Secret
metadata:
  name: vcenter
  namespace: clusters
stringData:
  server: vcenter.example.com
  username: poolforge@vsphere.local
  password: change-me
  # Unless a public CA signed vCenter's certificate, add one of:
  # ca.crt: |
  #   -----BEGIN CERTIFICATE-----
  # thumbprint: AB:CD:...
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: workers
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: workers
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: workers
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
