# A hub that is not OpenShift, with the bundled Temporal server.
openshift: false
trustedCA: {configMap: roots, key: roots.pem}
temporal:
  bundled:
    storage: {storageClassName: thin}
    uiFrom: [{namespaceSelector: {matchLabels: {team: platform}}}]
metrics:
  certSecret: serving
  serviceMonitor: {enabled: true}
