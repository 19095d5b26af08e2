# Each node gets two whole GPUs and a TPM. `poolforge check -f gpu.yaml` lists what the cluster offers.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: gpu
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: gpu
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: gpu
  vsphere:
    credentialsSecretRef:
      name: vcenter
    datacenter: dc1
    resourcePool: cluster1/Resources
    datastoreCluster: pod1
    isoDatastore: shared1
    network: VM Network
  template:
    numCPUs: 16
    memoryMiB: 131072
    diskGiB: 200
    # The IDs are hexadecimal, and need their quotes.
    pciDevices:
      - vendorID: "10de"
        deviceID: "20b5"
      - vendorID: "10de"
        deviceID: "20b5"
      # For a share of a GPU instead of a whole card, write:
      # - vgpuProfile: grid_a100-20c
    # This needs a default key provider in vCenter.
    tpm: true
