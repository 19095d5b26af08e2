{{/*
The volumes of starters and workers alike, as a map from name to source. Each is mounted whole at
/etc/poolforge/<name>: the kubelet does not update a subPath, so a rotated certificate would never arrive.
*/}}
{{- define "poolforge.configVolumes" -}}
{{- with .Values.temporal.tls.clientSecret }}
temporal-client:
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- with .Values.temporal.tls.caSecret }}
temporal-ca:
  secret:
    secretName: {{ quote . }}
    items: [{key: {{ quote $.Values.temporal.tls.caKey }}, path: ca.crt}]
{{- end }}
{{- with include "poolforge.metricsCertSecret" . }}
metrics-cert:
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- /* Naming the key holds the pod back until OpenShift has injected it. */}}
{{- with include "poolforge.trustedCA" . }}
trusted-ca:
  configMap:
    name: {{ quote . }}
    items: [{key: {{ $.Values.trustedCA.configMap | empty | ternary "ca-bundle.crt" $.Values.trustedCA.key | quote }}, path: ca-bundle.crt}]
{{- end }}
{{- end -}}

{{/*
A Deployment and its disruption budget. Takes a dict of root, component, args, and optionally
configVolumes (as above) and scratch (a volume source).
*/}}
{{- define "poolforge.deployment" -}}
{{- $ := .root -}}
{{- $values := get $.Values .component -}}
{{- $metrics := $.Values.metrics -}}
{{- $config := include "poolforge.configVolumes" $ | fromYaml | merge (.configVolumes | default dict) -}}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "poolforge.selector" $) .component -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "poolforge.metadata" (list $ .component) | nindent 2 }}
    app.kubernetes.io/component: {{ .component }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "poolforge.name" $ }}-{{ .component }}
      terminationGracePeriodSeconds: 30
      {{- include "poolforge.podSettings" (list $ $values) | nindent 6 }}
      {{- include "poolforge.topologySpread" (list $values $selector) | nindent 6 }}
      containers:
        - name: {{ .component }}
          image: {{ include "poolforge.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - {{ .component }}
            - --system-namespace={{ $.Release.Namespace }}
            - --task-queue={{ $.Values.temporal.taskQueue }}
            - --zap-log-level={{ $.Values.logLevel }}
            - --health-probe-bind-address=:8081
            {{- if $metrics.enabled }}
            - --metrics-bind-address=:8443
            - --metrics-secure={{ $metrics.secure }}
            {{- end }}
            {{- if hasKey $config "metrics-cert" }}
            - --metrics-cert-path=/etc/poolforge/metrics-cert
            {{- end }}
            {{- with $.Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- if ($.Values.rbac).namespaced }}
            - --namespaced-roles
            {{- end }}
            {{- concat .args $values.extraArgs | toYaml | nindent 12 }}
          env:
            {{- include "poolforge.temporalEnv" $ | nindent 12 }}
            {{- with include "poolforge.proxyEnv" $ }}
            {{- trim . | nindent 12 }}
            {{- end }}
            {{- if hasKey $config "trusted-ca" }}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs:/etc/poolforge/trusted-ca
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
            {{- if $metrics.enabled }}
            - {name: metrics, containerPort: 8443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
          {{- include "poolforge.containerSettings" $values | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .scratch }}
            - {name: scratch, mountPath: /scratch}
            {{- end }}
            {{- range $name, $_ := $config }}
            - {name: {{ $name }}, mountPath: /etc/poolforge/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        {{- with .scratch }}
        - name: scratch
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range $name, $source := $config }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{ include "poolforge.disruptionBudget" (list $ .component $selector) }}
{{- end -}}
