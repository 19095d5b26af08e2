{{- define "poolforge.leaderElectionRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [agent-forge-operator.containeroo.ch]
  verbs: [get, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end -}}

{{- $accounts := list "starter" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolforge.metadata" (list $ "starter") | nindent 2 }}
{{ include "poolforge.grantWhereWatched" (dict "root" $ "accounts" $accounts "name" "starter"
  "rules" (include "poolforge.generatedRules" (list $ "starter"))) }}
{{ include "poolforge.grant" (dict "root" $ "accounts" $accounts "name" "leader-election"
  "namespace" (.Values.starter.leaderElectionNamespace | default .Release.Namespace)
  "rules" (include "poolforge.leaderElectionRules" $)) }}
