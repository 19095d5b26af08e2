# This is the least that an OpenStack pool needs. It logs in with an application credential. See docs/openstack.md.
apiVersion: v1
kind: Secret
metadata:
  name: openstack
  namespace: clusters
stringData:
  auth-url: https://cloud.example.com:5000/v3
  project-id: 0123456789abcdef0123456789abcdef
  application-credential-id: fedcba9876543210fedcba9876543210
  application-credential-secret: change-me
  # Unless a public CA signed the cloud's certificates, add:
  # ca.crt: |
  #   -----BEGIN CERTIFICATE-----
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: OpenStackAgentPool
metadata:
  name: cloud-workers
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: cloud-workers
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: cloud-workers
  openstack:
    credentialsSecretRef:
      name: openstack
    flavorName: worker-4c-16g
    networkName: nodes
    # If none is listed, a port has no security group, not even `default`, and Neutron drops its traffic.
    securityGroupIDs:
      - 11111111-2222-4333-8444-555555555555
  template:
    diskGiB: 120
