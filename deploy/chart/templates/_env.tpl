{{/* Empty unless the connection to Temporal has TLS. Takes the values of temporal. */}}
{{- define "poolforge.temporalTLS" -}}
{{- if or .apiKey.secret .tls.enabled .tls.clientSecret .tls.caSecret .tls.serverName }}true{{ end -}}
{{- end -}}

{{- define "poolforge.temporalEnv" -}}
{{- $bundled := printf "%s-temporal.%s.svc:7233" (include "poolforge.name" .) .Release.Namespace -}}
{{- with .Values.temporal -}}
- name: TEMPORAL_ADDRESS
  value: {{ .address | default $bundled | quote }}
- name: TEMPORAL_NAMESPACE
  value: {{ quote .namespace }}
{{- if .apiKey.secret }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef:
      name: {{ quote .apiKey.secret }}
      key: {{ quote .apiKey.key }}
{{- end }}
{{- if include "poolforge.temporalTLS" . }}
- name: TEMPORAL_TLS
  value: "true"
{{- else if .address }}
{{- /* `helm template` prints no notes. */}}
# WARNING: Temporal at {{ .address }} is used without TLS; set temporal.tls.
{{- end }}
{{- if .tls.clientSecret }}
- name: TEMPORAL_TLS_CLIENT_CERT_PATH
  value: /etc/poolforge/temporal-client/tls.crt
- name: TEMPORAL_TLS_CLIENT_KEY_PATH
  value: /etc/poolforge/temporal-client/tls.key
{{- end }}
{{- if .tls.caSecret }}
- name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
  value: /etc/poolforge/temporal-ca/ca.crt
{{- end }}
{{- with .tls.serverName }}
- name: TEMPORAL_TLS_SERVER_NAME
  value: {{ quote . }}
{{- end }}
{{- end -}}
{{- end -}}

{{- define "poolforge.proxyEnv" -}}
{{- $proxy := .Values.proxy -}}
{{- /* client-go and gRPC honour the proxy too. The kubelet expands the variable. */ -}}
{{- $direct := concat (list "$(KUBERNETES_SERVICE_HOST)" ".svc" ".cluster.local") $proxy.noProxy -}}
{{- if and $proxy.fromCluster (not $proxy.httpProxy) (not $proxy.httpsProxy) (.Capabilities.APIVersions.Has "config.openshift.io/v1/Proxy") -}}
{{- $proxy = (lookup "config.openshift.io/v1" "Proxy" "" "cluster").status | default dict -}}
{{- $direct = append $direct $proxy.noProxy | compact -}}
{{- end -}}
{{- with $proxy.httpProxy }}
- name: HTTP_PROXY
  value: {{ quote . }}
{{- end }}
{{- with $proxy.httpsProxy }}
- name: HTTPS_PROXY
  value: {{ quote . }}
{{- end }}
{{- if or $proxy.httpProxy $proxy.httpsProxy }}
- name: NO_PROXY
  value: {{ join "," $direct | quote }}
{{- end }}
{{- end -}}
