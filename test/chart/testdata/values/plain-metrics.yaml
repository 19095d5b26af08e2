metrics:
  secure: false
  serviceMonitor: {enabled: true}
