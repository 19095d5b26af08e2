# VMs are spread over two clusters, and over the hosts within each. See docs/placement.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: spread
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: spread
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: spread
  vsphere:
    credentialsSecretRef:
      name: vcenter
    datacenter: dc1
    resourcePool: cluster1/Resources
    datastore: vsan1
    isoDatastore: shared1
    network: VM Network
    storagePolicy: vSAN Default Storage Policy
    folder: openshift/demo
    vmTags:
      - env/prod
    antiAffinity: true
    failureDomains:
      - name: east # takes everything from above
      - name: west
        resourcePool: cluster2/Resources
        datastore: vsan2
        isoDatastore: vsan2 # cluster2 does not reach shared1
        network: net-192.0.2.0/24
  template:
    numCPUs: 4
    memoryMiB: 16384
    diskGiB: 120
