# A hub with tenants, whose pods have volumes, budgets and a spread of their own.
rbac: {tenantRoles: true}
allowed:
  vcenters: [" VCenter.example.com ", "https://vc2.example.com/sdk"]
  clouds: ["*.cloud.example.com", "192.0.2.0/24"]
  imageHosts: ["[2001:db8::1]:8443"]
starter:
  podDisruptionBudget: {minAvailable: 50%}
  topologySpreadConstraints: []
worker:
  extraVolumes: [{name: audit, configMap: {name: audit}}]
  extraVolumeMounts: [{name: audit, mountPath: /etc/audit, readOnly: true}]
  podDisruptionBudget: {maxUnavailable: 0}
  topologySpreadConstraints:
    - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
    - {topologyKey: rack, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {team: platform}}}
