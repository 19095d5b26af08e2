{{- define "poolforge.workerRules" -}}
{{- $rules := include "poolforge.generatedRules" (list $ "worker") | fromYamlArray -}}
{{- /* Secrets then have Roles of their own, which can be in other namespaces. */ -}}
{{- if (.Values.rbac).namespaced -}}
{{- range $rules }}{{ $_ := set . "resources" (without .resources "secrets") }}{{ end -}}
{{- end -}}
{{ toYaml $rules }}
{{- if .Values.rollouts.enabled }}
- apiGroups: [cluster.x-k8s.io]
  resources: [machines]
  verbs: [delete]
{{- end }}
{{- end -}}

{{/* Workers count failed vCenter and Keystone logins in Leases, so that together they cannot lock an account. */}}
{{- define "poolforge.loginLimitRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, create, update, delete]
{{- end -}}

{{- $accounts := list "worker" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolforge.metadata" (list $ "worker") | nindent 2 }}
{{ include "poolforge.grantWhereWatched" (dict "root" $ "accounts" $accounts "name" "worker"
  "rules" (include "poolforge.workerRules" $)) }}
{{ include "poolforge.grant" (dict "root" $ "accounts" $accounts "name" "login-limit"
  "namespace" .Release.Namespace "rules" (include "poolforge.loginLimitRules" $)) }}
{{- if (.Values.rbac).namespaced }}
{{- range .Values.rbac.secretNamespaces | default .Values.watchNamespaces | uniq }}
{{ include "poolforge.grant" (dict "root" $ "accounts" $accounts "name" "secrets"
  "namespace" . "rules" "- {apiGroups: [''], resources: [secrets], verbs: [get]}") }}
{{- end }}
{{- /* A Role that names Namespaces lets its own be read. The hub's name then derives from this one, and not from kube-system. */}}
{{ include "poolforge.grant" (dict "root" $ "accounts" $accounts "name" "hub-name"
  "namespace" .Release.Namespace "rules" "- {apiGroups: [''], resources: [namespaces], verbs: [get]}") }}
{{- else if (.Values.rbac).secretNamespaces }}
{{- fail "rbac.secretNamespaces needs rbac.namespaced; without that, workers may read a Secret in any namespace" }}
{{- end }}
