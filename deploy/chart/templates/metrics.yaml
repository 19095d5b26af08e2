{{- define "poolforge.metricsAuthRules" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end -}}

{{- if .Values.metrics.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "poolforge.metadata" (list $ "metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
  {{- if and .Values.openshift .Values.metrics.secure (not .Values.metrics.certSecret) }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "poolforge.metricsCertSecret" $ }}
  {{- end }}
spec:
  selector:
    {{- include "poolforge.selector" $ | nindent 4 }}
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
{{- if and .Values.metrics.secure (eq (include "poolforge.clusterWide" (list $ .Values.metrics.clusterRoles)) "true") }}
{{ include "poolforge.grant" (dict "root" $ "accounts" (list "starter" "worker") "name" "metrics-auth"
  "rules" (include "poolforge.metricsAuthRules" $)) }}
{{- end }}
{{- end }}
