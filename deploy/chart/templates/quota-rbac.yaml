{{- define "poolforge.quotaRules" -}}
- apiGroups: [agent-forge.containeroo.ch]
  resources: [poolquotas]
  verbs: [get, list, watch]
{{- /* A quota's namespaceSelector matches the labels of Namespaces. */}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- end -}}

{{- define "poolforge.quotaStatusRules" -}}
- apiGroups: [agent-forge.containeroo.ch]
  resources: [poolquotas/status]
  verbs: [update, patch]
{{- end -}}

{{- if eq (include "poolforge.clusterWide" (list $ (.Values.quotas).enabled)) "true" }}
{{ include "poolforge.grant" (dict "root" $ "accounts" (list "starter" "worker") "name" "quotas"
  "rules" (include "poolforge.quotaRules" $)) }}
{{ include "poolforge.grant" (dict "root" $ "accounts" (list "worker") "name" "quota-status"
  "rules" (include "poolforge.quotaStatusRules" $)) }}
{{- end }}
