# This pool is for networks without DHCP. Its InfraEnv needs matchLabels in spec.nmStateConfigLabelSelector.
# See docs/static-addresses.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: static
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: static
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: static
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
    additionalNetworks:
      - network: Storage
  scaling:
    # Addresses are reserved for this many VMs.
    maxSize: 20
  staticAddresses:
    - ranges: ["192.0.2.21 - 192.0.2.40"]
      prefix: 24
      gateway: 192.0.2.1
      nameservers: [192.0.2.2]
      searchDomains: [example.com]
    # The same adapter gets IPv6 too.
    - ranges: ["2001:db8::100/120"]
      prefix: 64
      gateway: fe80::1
    # The second adapter's addresses come from a Cluster API IPAM provider.
    - adapter: 1
      poolRef:
        kind: InClusterIPPool
        name: storage
      count: 20
