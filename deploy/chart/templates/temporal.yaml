{{- if not .Values.temporal.address -}}
{{- $values := .Values.temporal.bundled -}}
{{- $metadata := include "poolforge.metadata" (list $ "temporal") -}}
{{- $selector := include "poolforge.temporalSelector" $ -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  replicas: 1
  # Two servers must never share the SQLite file.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "poolforge.podSettings" (list $ $values) | nindent 6 }}
      containers:
        - name: temporal
          image: {{ quote $values.image }}
          args:
            - server
            - start-dev
            - --ip=0.0.0.0
            - --port=7233
            - --ui-port=8233
            - --db-filename=/data/temporal.db
            - --namespace={{ .Values.temporal.namespace }}
            - --search-attribute=PoolforgePool=Keyword
            - --search-attribute=PoolforgeVM=Keyword
            - --search-attribute=PoolforgeMachine=Keyword
            - --search-attribute=PoolforgePhase=Keyword
            - --search-attribute=PoolforgeFailureDomain=Keyword
            - --log-format=json
          env:
            # The UID is not in /etc/passwd, and the server exits unless it can name its user.
            - {name: USER, value: temporal}
            - {name: HOME, value: /tmp}
          ports:
            - {name: grpc, containerPort: 7233}
            - {name: ui, containerPort: 8233}
          startupProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 20
          readinessProbe:
            tcpSocket: {port: grpc}
          {{- include "poolforge.containerSettings" $values | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "poolforge.name" $ }}-temporal
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- $metadata | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.storage.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $values.storage.size }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: grpc, port: 7233, targetPort: grpc}
    - {name: ui, port: 8233, targetPort: ui}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  # The server authenticates nobody, and whoever reaches it can start workflows.
  podSelector:
    matchLabels:
      {{- $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "poolforge.selector" $ | nindent 14 }}
      ports:
        - {protocol: TCP, port: 7233}
    {{- with $values.uiFrom }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - {protocol: TCP, port: 8233}
    {{- end }}
{{- end }}
