# enable-template
# Temporal's server on PostgreSQL, with all four services in one process. See docs/temporal.md.
# The first line makes the server fill in this file from its environment.
{{- range list "PGHOST" "PGPORT" "PGSSLROOTCERT" "SQL_PASSWORD" "SERVER_NAME" "SERVER_IP" "CERTS" }}
{{- if not (env .) }}{{ fail (printf "%s is not set: see the settings in docs/temporal.md" .) }}{{ end }}
{{- end }}
{{- $ip := env "SERVER_IP" | toJson }}
{{- $ca := printf "%s/ca.crt" (env "CERTS") | toJson }}

log:
  stdout: true
  level: warn

persistence:
  # The number of shards cannot change after the first start.
  numHistoryShards: 32
  defaultStore: workflows
  visibilityStore: visibility
  datastores:
    workflows:
      sql:
        <<: &postgres
          # This driver serves PostgreSQL 12 and every later release.
          pluginName: postgres12
          connectProtocol: tcp
          connectAddr: {{ printf "%s:%s" (env "PGHOST") (env "PGPORT") | toJson }}
          user: temporal
          password: {{ env "SQL_PASSWORD" | toJson }}
          maxConnLifetime: 1h
          tls:
            enabled: true
            enableHostVerification: true
            caFile: {{ env "PGSSLROOTCERT" | toJson }}
        databaseName: temporal
        # The limits on connections hold for each service.
        maxConns: 10
        maxIdleConns: 10
    visibility:
      sql:
        <<: *postgres
        databaseName: temporal_visibility
        maxConns: 5
        maxIdleConns: 5

global:
  membership:
    broadcastAddress: {{ $ip }}
  metrics:
    prometheus:
      timerType: histogram
      listenAddress: {{ printf "%s:%s" (env "SERVER_IP") (env "METRICS_PORT" | default "9090") | toJson }}
  tls:
    # Renewed certificates are read without a restart.
    refreshInterval: 1h
    frontend: &mutual
      server:
        certFile: {{ printf "%s/server.crt" (env "CERTS") | toJson }}
        keyFile: {{ printf "%s/server.key" (env "CERTS") | toJson }}
        requireClientAuth: true
        clientCaFiles: [{{ $ca }}]
      client:
        serverName: {{ env "SERVER_NAME" | toJson }}
        rootCaFiles: [{{ $ca }}]
    internode: *mutual

services:
  frontend:
    rpc:
      bindOnIP: {{ $ip }}
      grpcPort: {{ env "FRONTEND_PORT" | default "7233" }}
      membershipPort: {{ env "FRONTEND_MEMBERSHIP_PORT" | default "6933" }}
  history:
    rpc:
      bindOnIP: {{ $ip }}
      grpcPort: {{ env "HISTORY_PORT" | default "7234" }}
      membershipPort: {{ env "HISTORY_MEMBERSHIP_PORT" | default "6934" }}
  matching:
    rpc:
      bindOnIP: {{ $ip }}
      grpcPort: {{ env "MATCHING_PORT" | default "7235" }}
      membershipPort: {{ env "MATCHING_MEMBERSHIP_PORT" | default "6935" }}
  worker:
    rpc:
      bindOnIP: {{ $ip }}
      grpcPort: {{ env "WORKER_PORT" | default "7239" }}
      membershipPort: {{ env "WORKER_MEMBERSHIP_PORT" | default "6939" }}

clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: active
  currentClusterName: active
  clusterInformation:
    active:
      enabled: true
      initialFailoverVersion: 1
      rpcAddress: {{ printf "%s:%s" (env "SERVER_NAME") (env "FRONTEND_PORT" | default "7233") | toJson }}

dynamicConfigClient:
  # The path is relative to the server's working directory.
  filepath: deploy/temporal/dynamic-config.yaml
  pollInterval: 1m
