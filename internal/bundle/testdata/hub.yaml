# Every secret is a distinct word that begins with PLANTED.
apiVersion: v1
kind: Secret
metadata: {namespace: clusters, name: vcenter}
stringData: {password: PLANTED-vcenter}
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata:
  namespace: clusters
  name: workers
  annotations:
    agent-forge.containeroo.ch/paused: "true"
    kubectl.kubernetes.io/last-applied-configuration: PLANTED-pool-last-applied
  managedFields:
    - {manager: PLANTED-manager, operation: Update}
spec:
  hostedClusterRef: {name: demo}
  nodePoolRef: {name: nodes}
  infraEnvRef: {name: discovery}
  agent: {labels: {pool: workers}}
  vsphere: {credentialsSecretRef: {name: vcenter}}
  template:
    extraConfig: {guestinfo.key: PLANTED-extra-config, guestinfo.pin: PLANTED, guestinfo.cluster: clusters-demo}
status:
  iso: {url: "https://images.example.com/byapikey/PLANTED-old-iso/4.18/x86_64/full.iso"}
  conditions:
    - {type: ISOReady, status: "False", reason: DownloadFailed, message: 'Get "https://images.example.com/images/1?api_key=PLANTED-condition": EOF'}
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgentPool
metadata: {namespace: clusters, name: workers-2}
spec: {hostedClusterRef: {name: demo}, nodePoolRef: {name: others}, infraEnvRef: {name: discovery}, agent: {labels: {pool: others}}}
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgent
metadata: {namespace: clusters, name: vm-1}
spec: {poolRef: {name: workers}}
status:
  vm:
    name: vm-1
    agentRef: {namespace: agents, name: agent-1}
    machineRef: {namespace: clusters-demo, name: machine-1}
  milestones:
    - {type: Failed, note: "vCenter refused the value PLANTED-extra-config; see https://u:PLANTED-milestone@vcenter.example.com/sdk"}
---
apiVersion: agent-forge.containeroo.ch/v1alpha1
kind: VsphereAgent
metadata: {namespace: clusters, name: vm-of-others}
spec: {poolRef: {name: workers-2}}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata:
  namespace: clusters
  name: demo
  annotations: {example.com/note: PLANTED-annotation}
spec:
  platform: {type: Agent, agent: {agentNamespace: agents}}
  release: {image: "quay.example.com/release:4.18@sha256:0123abcd"}
  updateService: https://updates.example.com/PLANTED-update-service
  configuration:
    proxy: {httpProxy: "http://u:PLANTED-cluster-proxy@proxy:3128", httpsProxy: "http://u:PLANTED cluster proxy@proxy:3128"}
status:
  conditions:
    - {type: ValidProxy, status: "False", reason: Invalid, message: "cannot parse http://u:PLANTED cluster proxy@proxy:3128"}
---
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata: {namespace: clusters, name: nodes}
spec: {clusterName: demo, replicas: 2, nodeLabels: {key: PLANTED-node-label}}
---
apiVersion: agent-install.openshift.io/v1beta1
kind: InfraEnv
metadata:
  namespace: agents
  name: discovery
  annotations: {kubectl.kubernetes.io/last-applied-configuration: PLANTED-infraenv-last-applied}
spec:
  cpuArchitecture: x86_64
  additionalTrustBundle: PLANTED-trust-bundle
  ignitionConfigOverride: '{"passwd": "PLANTED-ignition", "other": "PLANTED-ignition-2"}'
  kernelArguments: [{operation: append, value: rd.luks.key=PLANTED-kernel}]
  proxy: {httpProxy: "http://u:PLANTED-http-proxy@proxy:3128", httpsProxy: "http://u:PLANTED-https-proxy@proxy:3128"}
  sshAuthorizedKey: ssh-ed25519 PLANTED-ssh-key
  fieldOfALaterRelease: PLANTED-later
status:
  isoDownloadURL: https://images.example.com/byapikey/PLANTED-iso-download/4.18/x86_64/full.iso
  bootArtifacts:
    discoveryIgnitionURL: https://assisted.example.com/files?api_key=PLANTED-discovery-ignition
    initrd: https://images.example.com/pxe-initrd?api_key=PLANTED-initrd
    ipxeScript: https://assisted.example.com/files?api_key=PLANTED-ipxe
    kernel: https://images.example.com/kernel?api_key=PLANTED-kernel-url
    rootfs: https://images.example.com/rootfs?api_key=PLANTED-rootfs
  debugInfo:
    eventsURL: https://assisted.example.com/events?api_key=PLANTED-infraenv-events
    staticNetworkDownloadURL: https://assisted.example.com/network?api_key=PLANTED-static-network
  conditions:
    - type: ImageCreated
      status: "False"
      message: >-
        PLANTED-iso-download has expired, the proxy refused PLANTED-http-proxy, rd.luks.key=PLANTED-kernel is unknown, and
        "{\"passwd\": \"PLANTED-ignition\", \"other\": \"PLANTED-ignition-2\"}" is invalid
---
apiVersion: agent-install.openshift.io/v1beta1
kind: Agent
metadata:
  namespace: agents
  name: agent-1
  annotations: {agent.agent-install.openshift.io/inventory: PLANTED-inventory}
spec:
  hostname: host-1
  ignitionConfigOverrides: PLANTED-agent-ignition
  ignitionEndpointHTTPHeaders: {Authorization: PLANTED-header}
  ignitionEndpointToken: PLANTED-ignition-token
  installerArgs: '["--append-karg", "PLANTED-installer"]'
status:
  inventory: {bmcAddress: "ipmi://u:PLANTED-bmc@bmc"}
  debugInfo:
    state: error
    stateInfo: "failed to fetch https://ignition.example.com/ignition?t=PLANTED-state-info with PLANTED-header"
    eventsURL: https://assisted.example.com/events?api_key=PLANTED-agent-events
    logsURL: https://assisted.example.com/logs?api_key=PLANTED-agent-logs
  validationsInfo:
    network: [{id: ignition-downloadable, status: failure, message: "sent Bearer PLANTED-validation"}]
---
apiVersion: agent-install.openshift.io/v1beta1
kind: Agent
metadata: {namespace: agents, name: agent-of-others, labels: {pool: others}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {namespace: clusters-demo, name: machine-1}
spec: {providerID: "agent://agent-1", bootstrap: {dataSecretName: user-data, data: PLANTED-bootstrap}}
---
apiVersion: capi-provider.agent-install.openshift.io/v1beta1
kind: AgentMachine
metadata:
  namespace: clusters-demo
  name: machine-waiting
  annotations: {hypershift.openshift.io/nodePool: clusters/nodes}
status: {failureMessage: "token=PLANTED-provider was refused"}
---
apiVersion: v1
kind: Event
metadata: {namespace: clusters, name: about-gone-vm}
involvedObject: {kind: VsphereAgent, name: vm-gone}
message: cannot download https://images.example.com/bytoken/PLANTED-event/4.18/x86_64/full.iso
---
apiVersion: v1
kind: Event
metadata: {namespace: clusters, name: event-of-others}
involvedObject: {kind: VsphereAgent, name: vm-of-others}
---
apiVersion: v1
kind: Event
metadata: {namespace: clusters, name: about-a-pod}
involvedObject: {kind: Pod, name: workers}
message: PLANTED-unrelated-event
---
apiVersion: v1
kind: Pod
metadata: {namespace: poolforge-system, name: worker, labels: {app.kubernetes.io/name: poolforge}}
spec:
  containers:
    - {name: worker, image: "example.com/poolforge:1.2", env: [{name: TEMPORAL_API_KEY, value: PLANTED-pod}]}
