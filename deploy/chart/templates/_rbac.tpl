{{/*
A role and its binding. Takes a dict of root, name, accounts (suffixes of ServiceAccounts), rules (YAML),
and namespace unless the role is cluster-wide. Without accounts there is no binding.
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
{{- if .accounts }}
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
{{- end }}
{{- end -}}

{{/* The rules that controller-gen wrote from a component's markers. Takes (list $ component). */}}
{{- define "poolforge.generatedRules" -}}
{{- $file := printf "rbac/%s.yaml" (last .) -}}
{{- ((first .).Files.Get $file | fromYaml).rules | required (printf "%s has no rules" $file) | toYaml -}}
{{- end -}}

{{/*
`helm upgrade --reuse-values` brings no default for a value that the installed release lacks. So the templates read
rbac, quotas, allowed and the like in parentheses, which yield nothing for a missing level.
*/}}

{{/* Whether an optional ClusterRole is granted. Takes (list $ value), and unset means "unless rbac.namespaced". */}}
{{- define "poolforge.clusterWide" -}}
{{- kindIs "bool" (last .) | ternary (last .) (not ((first .).Values.rbac).namespaced) -}}
{{- end -}}

{{/* poolforge.grant for the whole hub, or with rbac.namespaced for each namespace that is watched. */}}
{{- define "poolforge.grantWhereWatched" -}}
{{- $grant := . -}}
{{- $values := .root.Values -}}
{{- if not ($values.rbac).namespaced -}}
{{ include "poolforge.grant" $grant }}
{{- else if not $values.watchNamespaces -}}
{{ fail "rbac.namespaced needs watchNamespaces: list the namespaces of the pools, their Agents and their Machines" }}
{{- else -}}
{{- range uniq $values.watchNamespaces }}
{{ include "poolforge.grant" (set $grant "namespace" .) }}
{{- end -}}
{{- end -}}
{{- end -}}
