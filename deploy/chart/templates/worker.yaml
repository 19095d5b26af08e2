{{- define "poolforge.worker" -}}
args:
  - --scratch-dir=/scratch
  - --vsphere-concurrency={{ .vsphereConcurrency }}
  - --vsphere-check-interval={{ .vsphereCheckInterval }}
  {{- /* `helm upgrade --reuse-values` brings no default for a value that the installed release lacks. */}}
  {{- with .openstackConcurrency }}
  - --openstack-concurrency={{ . }}
  {{- end }}
  {{- with .hubID }}
  - --hub-id={{ . }}
  {{- end }}
  {{- if .disableDeletions }}
  - --disable-deletions
  {{- end }}
  {{- if .allowCrossNamespaceSecrets }}
  - --allow-cross-namespace-secrets
  {{- end }}
  {{- if .isoCA.configMap }}
  - --iso-ca-file=/etc/poolforge/iso-ca/ca.crt
configVolumes:
  iso-ca:
    configMap:
      name: {{ quote .isoCA.configMap }}
      items: [{key: {{ quote .isoCA.key }}, path: ca.crt}]
  {{- end }}
scratch:
  {{- if .scratch.storageClassName }}
  ephemeral:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ quote .scratch.storageClassName }}
        resources:
          requests:
            storage: {{ .scratch.size }}
  {{- else }}
  emptyDir:
    sizeLimit: {{ .scratch.size }}
  {{- end }}
{{- end -}}

{{- $worker := include "poolforge.worker" .Values.worker | fromYaml -}}
{{- range $key, $flag := dict "vcenters" "vcenters" "clouds" "clouds" "imageHosts" "image-hosts" -}}
{{- range get ($.Values.allowed | default dict) $key | default list -}}
{{- $_ := set $worker "args" (append $worker.args (printf "--allowed-%s=%s" $flag .)) -}}
{{- end -}}
{{- end -}}
{{- /* A release may pin an earlier image, which exits on a flag that it lacks. So a default is never passed. */ -}}
{{- if eq (include "poolforge.clusterWide" (list $ ($.Values.quotas).enabled)) "false" -}}
{{- $_ := set $worker "args" (append $worker.args "--quotas=false") -}}
{{- end -}}
{{- $_ := set $worker "component" "worker" -}}
{{ include "poolforge.deployment" (set $worker "root" $) }}
