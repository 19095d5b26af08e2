{{- $metrics := .Values.metrics -}}
{{- if $metrics.serviceMonitor.enabled -}}
{{- $name := include "poolforge.name" $ -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "poolforge.metadata" (list $ "metrics") | nindent 2 }}
    {{- with $metrics.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "poolforge.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      # A gauge's namespace label is its pool's, not the pod's.
      honorLabels: true
      {{- if $metrics.secure }}
      scheme: https
      authorization:
        credentials: {name: {{ $name }}-metrics-reader, key: token}
      tlsConfig:
        serverName: {{ $name }}-metrics.{{ .Release.Namespace }}.svc
        {{- if $metrics.certSecret }}
        ca:
          secret: {name: {{ quote $metrics.certSecret }}, key: ca.crt}
        {{- else if .Values.openshift }}
        ca:
          configMap: {name: openshift-service-ca.crt, key: service-ca.crt}
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
      {{- end }}
{{- if $metrics.secure }}
---
# OpenShift's user workload monitoring may not send its own token, so it gets this account's.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolforge.metadata" (list $ "metrics-reader") | nindent 2 }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "poolforge.metadata" (list $ "metrics-reader") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-metrics-reader
{{- if eq (include "poolforge.clusterWide" (list $ $metrics.clusterRoles)) "true" }}
{{ include "poolforge.grant" (dict "root" $ "accounts" (list "metrics-reader") "name" "metrics-reader"
  "rules" "- {nonResourceURLs: [/metrics], verbs: [get]}") }}
{{- end }}
{{- end }}
{{- end }}
