# Servers are spread over three zones, and over the hosts within each. Each has a data disk and a second network,
# and the pool keeps two spares.
apiVersion: v1
kind: Secret
metadata:
  name: openstack-clouds
  namespace: clusters
stringData:
  # Horizon hands this file out without the password, which goes in the key below.
  clouds.yaml: |
    clouds:
      production:
        auth:
          auth_url: https://cloud.example.com:5000/v3
          username: poolforge
          user_domain_name: Default
          project_id: 0123456789abcdef0123456789abcdef
          project_name: hosted-clusters
        region_name: region1
        interface: public
        identity_api_version: 3
  password: change-me
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: OpenStackAgentPool
metadata:
  name: cloud-spread
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: cloud-spread
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: cloud-spread
    # A server that has no usable Agent by then is replaced. Without this, such a server is only reported.
    discoveryTimeout: 45m
  openstack:
    credentialsSecretRef:
      name: openstack-clouds
    cloudName: production # may be left out if the file lists only one cloud
    flavorName: worker-16c-64g
    networkName: nodes
    securityGroupIDs:
      - 11111111-2222-4333-8444-555555555555
    antiAffinity: true
    failureDomains:
      - name: az1 # uses Nova's zone of that name, and the pool's other settings
      - name: az2
        volumeAvailabilityZone: az2
      - name: annex
        availabilityZone: az3
        volumeAvailabilityZone: az3
        volumeType: annex-ssd
        network: annex-nodes
  template:
    diskGiB: 120
    volumeType: ssd
    additionalDisks:
      - sizeGiB: 1024
    additionalNetworks:
      - network: storage
  scaling:
    spares: 2
    maxSize: 20
