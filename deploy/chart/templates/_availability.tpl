{{/* A pod's spread. Takes (list values-of-the-component selector). A constraint that selects nothing gets the selector. */}}
{{- define "poolforge.topologySpread" -}}
{{- $constraints := (first .).topologySpreadConstraints -}}
{{- if not (kindIs "slice" $constraints) -}}
{{- $constraints = list (dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway") -}}
{{- end -}}
{{- $ownPods := dict "matchLabels" (last . | fromYaml) -}}
{{- $filled := list -}}
{{- range $constraints -}}
{{- $filled = append $filled (set (deepCopy .) "labelSelector" (.labelSelector | default $ownPods)) -}}
{{- end -}}
{{- dict "topologySpreadConstraints" $filled | toYaml -}}
{{- end -}}

{{/* A component's disruption budget, unless it is turned off. Takes (list $ component selector). */}}
{{- define "poolforge.disruptionBudget" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
{{- $budget := (get $.Values $component).podDisruptionBudget | default dict -}}
{{- $hasMinimum := not (kindIs "invalid" $budget.minAvailable) -}}
{{- $hasMaximum := not (kindIs "invalid" $budget.maxUnavailable) -}}
{{- if and $hasMinimum $hasMaximum -}}
{{- fail (printf "%s.podDisruptionBudget: set minAvailable or maxUnavailable, not both" $component) -}}
{{- end -}}
{{- if dig "enabled" true $budget -}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "poolforge.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if $hasMinimum }}
  minAvailable: {{ $budget.minAvailable }}
  {{- else if $hasMaximum }}
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- else }}
  # Unlike minAvailable, this never blocks a drain when there is one replica.
  maxUnavailable: 1
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- last . | nindent 6 }}
{{- end -}}
{{- end -}}
