# OpenShift in production: an existing Temporal cluster, a proxy, and all of the monitoring.
image: {repository: "registry.example.com:5000/infra/poolforge", tag: v1.2.3}
imagePullSecrets: [pull]
rollouts: {enabled: true}
watchNamespaces: [clusters, clusters-a]
starter:
  leaderElectionNamespace: agent-forge
  priorityClassName: system-cluster-critical
worker:
  replicas: 5
  hubID: hub-east
  disableDeletions: true
  allowCrossNamespaceSecrets: true
  isoCA: {configMap: ingress, key: ingress.pem}
  scratch: {storageClassName: thin}
  nodeSelector: {node-role.kubernetes.io/infra: ""}
  tolerations: [{key: node-role.kubernetes.io/infra, operator: Exists}]
  podAnnotations: {team: platform}
  extraArgs: [--enable-http2]
  extraEnv: [{name: GOMEMLIMIT, value: 1800MiB}]
temporal:
  address: temporal.example.com:7233
  namespace: infra
  tls: {clientSecret: client, caSecret: temporal-ca, caKey: root.pem, serverName: frontend}
proxy:
  httpsProxy: http://proxy.example.com:3128
  noProxy: [vcenter.example.com]
metrics:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  alerts: {enabled: true, labels: {release: prometheus}, runbookBaseURL: "https://git.example.com/poolforge/"}
  dashboard: {enabled: true}
