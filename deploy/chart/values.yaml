# No image is published: build one with `make dist`, push it, and name it here.
image:
  repository: localhost/poolforge
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

# OpenShift assigns the pods' UID, injects its trusted CA bundle and issues the metrics certificate.
# With false, pods run as UID 65532 and none of that is expected.
openshift: true

# The namespaces of the pools, their Agents and their Machines. Empty means all.
watchNamespaces: []
# debug, info or error.
logLevel: info

rbac:
  # Grants Roles in watchNamespaces, which must exist, and no ClusterRole. See docs/install.md before you set it.
  namespaced: false
  # With namespaced, the only namespaces whose Secrets workers may read. Empty means watchNamespaces.
  secretNamespaces: []
  # Adds the roles <name>-view and <name>-edit, for you to bind to tenants.
  tenantRoles: false

quotas:
  # Follows PoolQuotas, which takes a ClusterRole. Unset means true, and with rbac.namespaced false.
  enabled: null

# The only addresses that workers call for a pool, as host, host:port, *.domain or CIDR. An empty list allows all.
allowed:
  vcenters: []
  # Keystone, and the endpoints of Nova, Cinder, Neutron and Glance in its catalog.
  clouds: []
  # The image service and, for static addresses, assisted-service.
  imageHosts: []

rollouts:
  # Lets workers delete Machines, which every replacement of a node needs.
  enabled: false

admissionPolicy:
  # Refuses the deletion of pools annotated protected-delete. Needs Kubernetes 1.30 (OpenShift 4.17).
  enabled: true

starter:
  replicas: 2
  # Defaults to the release's namespace. To exclude agent-forge-operator, name the one it runs in.
  leaderElectionNamespace: ""
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 1Gi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podDisruptionBudget:
    enabled: true
    # Set one of these, to a number or a percentage. With neither, maxUnavailable is 1.
    minAvailable: null
    maxUnavailable: null
  # Unset prefers one pod on each node, and [] sets none. A constraint without a labelSelector selects these pods.
  topologySpreadConstraints: null
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  replicas: 2
  # Names this hub in VM markers and DRS rules. Empty keeps the name that a pool has, or generates one.
  hubID: ""
  # Stops all destruction, for every pool.
  disableDeletions: false
  # Lets a pool use a credentials Secret in any other namespace.
  allowCrossNamespaceSecrets: false
  # Operations in flight for each vCenter and worker.
  vsphereConcurrency: 32
  # Operations in flight for each OpenStack project and worker.
  openstackConcurrency: 32
  # How often all VMs are read again, on OpenStack too. Changes are noticed sooner, by a watch.
  vsphereCheckInterval: 75s
  # The CA of the image service's Route. On OpenShift, kube-root-ca.crt includes the ingress CA.
  isoCA:
    configMap: kube-root-ca.crt
    key: ca.crt
  # A worker holds up to four ISOs of up to 10 GiB each.
  scratch:
    size: 41Gi
    # Empty uses the node's disk. A class gives each worker a volume of its own.
    storageClassName: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 2Gi}
    limits: {memory: 2Gi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podDisruptionBudget:
    enabled: true
    # Set one of these, to a number or a percentage. With neither, maxUnavailable is 1.
    minAvailable: null
    maxUnavailable: null
  # Unset prefers one pod on each node, and [] sets none. A constraint without a labelSelector selects these pods.
  topologySpreadConstraints: null
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

temporal:
  # host:port. Empty runs the bundled server, which is for evaluation.
  address: ""
  namespace: default
  taskQueue: poolforge
  # An API key turns TLS on. It is read at start.
  apiKey:
    secret: ""
    key: api-key
  # Any of these turns TLS on. Certificates are read again at every handshake.
  tls:
    enabled: false
    # A Secret with tls.crt and tls.key, for mTLS.
    clientSecret: ""
    # Empty trusts the system roots.
    caSecret: ""
    caKey: ca.crt
    serverName: ""
  bundled:
    image: docker.io/temporalio/temporal:1.7.0
    storage:
      size: 5Gi
      # Empty uses the default class.
      storageClassName: ""
    # NetworkPolicy peers that may reach the Web UI, which has no login. Port-forwarding needs none.
    uiFrom: []
    resources:
      requests: {cpu: 200m, memory: 512Mi}
      limits: {memory: 2Gi}
    nodeSelector: {}
    tolerations: []
    affinity: {}
    priorityClassName: ""

# More roots for vCenter, OpenStack, the image service and the proxy. Read at start.
trustedCA:
  # Empty uses the cluster's bundle on OpenShift.
  configMap: ""
  key: ca-bundle.crt

proxy:
  # With no proxy given below, `helm install` and `helm upgrade` copy OpenShift's cluster-wide proxy.
  fromCluster: true
  httpProxy: ""
  httpsProxy: ""
  # The API server and in-cluster Services are always added.
  noProxy: []

metrics:
  enabled: true
  # HTTPS, for clients that may get /metrics. With false, plain HTTP for anyone.
  secure: true
  # A Secret with tls.crt, tls.key and ca.crt. Empty uses OpenShift's service CA, or elsewhere a self-signed one.
  certSecret: ""
  # Grants the ClusterRoles that secure metrics need. Unset means true, and with rbac.namespaced false.
  clusterRoles: null
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # Where the folder docs is served. The alerts link to its troubleshooting page and its runbooks.
    runbookBaseURL: https://github.com/poolforge/poolforge/blob/main
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
