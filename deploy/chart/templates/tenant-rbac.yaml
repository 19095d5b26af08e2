{{- define "poolforge.viewRules" -}}
- apiGroups: [agent-forge.containeroo.ch]
  resources: [vsphereagentpools, openstackagentpools, vsphereagents, openstackagents]
  verbs: [get, list, watch]
{{- end -}}

{{/* Neither role names a subresource or poolquotas. A record is patched to annotate it. */}}
{{- define "poolforge.editRules" -}}
{{ include "poolforge.viewRules" . }}
- apiGroups: [agent-forge.containeroo.ch]
  resources: [vsphereagentpools, openstackagentpools]
  verbs: [create, update, patch, delete]
- apiGroups: [agent-forge.containeroo.ch]
  resources: [vsphereagents, openstackagents]
  verbs: [patch]
{{- end -}}

{{- if (.Values.rbac).tenantRoles }}
{{- range list "view" "edit" }}
{{ include "poolforge.grantWhereWatched" (dict "root" $ "name" . "rules" (include (printf "poolforge.%sRules" .) $)) }}
{{- end }}
{{- end }}
