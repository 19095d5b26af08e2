{{- $args := list "--leader-elect" (printf "--leader-election-namespace=%s" (.Values.starter.leaderElectionNamespace | default .Release.Namespace)) -}}
{{ include "poolforge.deployment" (dict "root" $ "component" "starter" "args" $args) }}
