{{- define "poolforge.quotaRules" -}}
- apiGroups: [agent-forge.containeroo.ch]
  resources: [poolquotas]
  verbs: [get, list, watch]
- apiGroups: [agent-forge.containeroo.ch]
  resources: [poolquotas/status]
  verbs: [update]
{{- /* A quota's namespaceSelector matches the labels of Namespaces. */}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end -}}

{{- if eq (include "poolforge.clusterWide" (list $ (.Values.quotas).enabled)) "true" }}
{{ include "poolforge.grant" (dict "root" $ "accounts" (list "worker") "name" "quotas"
  "rules" (include "poolforge.quotaRules" $)) }}
{{- end }}
