{{/*
A role and its binding. Takes a dict of root, name, accounts (suffixes of ServiceAccounts), rules (YAML),
and namespace unless the role is cluster-wide.
*/}}
{{- define "poolforge.grant" -}}
{{- $ := .root -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
{{- $metadata := include "poolforge.clusterMetadata" (list $ .name) -}}
{{- with .namespace }}{{ $metadata = printf "namespace: %q\n%s" . $metadata }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "poolforge.name" $ }}-{{ .name }}
subjects:
  {{- range .accounts }}
  - kind: ServiceAccount
    name: {{ include "poolforge.name" $ }}-{{ . }}
    namespace: {{ quote $.Release.Namespace }}
  {{- end }}
{{- end -}}

{{/* The rules that controller-gen wrote from a component's markers. Takes (list $ component). */}}
{{- define "poolforge.generatedRules" -}}
{{- $file := printf "rbac/%s.yaml" (last .) -}}
{{- ((first .).Files.Get $file | fromYaml).rules | required (printf "%s has no rules" $file) | toYaml -}}
{{- end -}}
