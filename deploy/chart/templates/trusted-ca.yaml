{{- if and .Values.openshift (not .Values.trustedCA.configMap) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "poolforge.metadata" (list $ "trusted-ca") | nindent 2 }}
    config.openshift.io/inject-trusted-cabundle: "true"
{{- end }}
