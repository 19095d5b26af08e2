# Temporal Cloud, with everything optional turned off.
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
admissionPolicy: {enabled: false}
worker:
  isoCA: {configMap: ""}
temporal:
  address: temporal.example.com:7233
  namespace: infra.a1b2c
  apiKey: {secret: temporal}
metrics: {enabled: false}
