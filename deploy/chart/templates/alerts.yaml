{{- $alerts := .Values.metrics.alerts -}}
{{- if $alerts.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "poolforge.metadata" (list $ "alerts") | nindent 2 }}
    {{- with $alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml"
    | replace "job=\"poolforge-metrics\"" (printf "job=\"%s-metrics\"" (include "poolforge.name" $))
    | replace "https://github.com/poolforge/poolforge/blob/main" (trimSuffix "/" $alerts.runbookBaseURL)
    | trim | nindent 2 }}
{{- end }}
