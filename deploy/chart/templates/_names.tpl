{{/* The prefix of every name. The longest suffix still fits in 63 characters. */}}
{{- define "poolforge.name" -}}
{{- contains "poolforge" .Release.Name | ternary .Release.Name (printf "%s-poolforge" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* Selects starters and workers. */}}
{{- define "poolforge.selector" -}}
app.kubernetes.io/name: poolforge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "poolforge.temporalSelector" -}}
app.kubernetes.io/name: poolforge-temporal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Name and labels of an object. Takes (list $ suffix). */}}
{{- define "poolforge.clusterMetadata" -}}
{{- $ := first . -}}
name: {{ include "poolforge.name" $ }}-{{ last . }}
labels:
  {{- include "poolforge.selector" $ | nindent 2 }}
{{- end -}}

{{/* The same in the release's namespace. Labels come last, so that callers can add to them. */}}
{{- define "poolforge.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "poolforge.clusterMetadata" . }}
{{- end -}}

{{- define "poolforge.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{/* Empty when the processes sign their own certificate or serve none. */}}
{{- define "poolforge.metricsCertSecret" -}}
{{- if and .Values.metrics.enabled .Values.metrics.secure -}}
{{- if .Values.metrics.certSecret -}}
{{ .Values.metrics.certSecret }}
{{- else if .Values.openshift -}}
{{ include "poolforge.name" . }}-metrics-cert
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Empty when only the image's roots are trusted. */}}
{{- define "poolforge.trustedCA" -}}
{{- if .Values.trustedCA.configMap -}}
{{ .Values.trustedCA.configMap }}
{{- else if .Values.openshift -}}
{{ include "poolforge.name" . }}-trusted-ca
{{- end -}}
{{- end -}}
