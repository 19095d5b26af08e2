# Nodes are replaced on Saturday nights, when they are about a month old or outdated.
# The pool learns how many spares to keep, from 1 to 6, and keeps 10 on Monday mornings.
# Replacing nodes needs the chart's rollouts.enabled: true. See docs/rollouts.md and docs/capacity.md.
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  name: calendar
  namespace: clusters
spec:
  hostedClusterRef:
    name: demo
  nodePoolRef:
    name: calendar
  infraEnvRef:
    name: discovery
  agent:
    # These must satisfy the NodePool's spec.platform.agent.agentLabelSelector.
    labels:
      example.com/pool: calendar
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
    maxUnavailable: 2
    maxAge: 30d
    windows:
      - {schedule: "0 22 * * Sat", duration: 6h, timeZone: Europe/Zurich}
  scaling:
    spares: 1
    maxSpares: 6
    schedules:
      - {schedule: "30 7 * * Mon", duration: 2h, timeZone: Europe/Zurich, spares: 10}
