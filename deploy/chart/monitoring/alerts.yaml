# Rules group by exported_namespace too: a Prometheus that overrides honorLabels moves the pool's namespace there.
# They group by kind, because a vSphere pool, which has no such label, and an OpenStack pool may share a name.
# They drop the reason label, so that a changing reason does not restart the wait.
groups:
  - name: poolforge
    rules:
      - alert: PoolforgeNoLeader
        expr: |
          absent(leader_election_master_status{job="poolforge-metrics"} == 1)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No starter leads, or none is scraped.
          description: >-
            Changes to pools may go unnoticed, and no alert about a pool can fire.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#no-metrics
      - alert: PoolforgeNoWorker
        expr: |
          absent(up{job="poolforge-metrics", container="worker"} == 1)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No worker runs, or none is scraped.
          description: >-
            Without a worker, no VM is created or removed.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#no-metrics
      - alert: PoolforgeNoWatcher
        expr: |
          max(agent_forge_watching{job="poolforge-metrics"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No worker watches vCenter or OpenStack.
          description: >-
            Stopped VMs, corrected Secrets and new ISOs go unnoticed.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#no-watcher
      - alert: PoolforgeWorkflowNotRunning
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="WorkflowRunning"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A pool's workflow is not running.
          description: >-
            Nothing acts on pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#losing-temporal
      - alert: PoolforgePoolNotObserved
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_last_observation_age_seconds{job="poolforge-metrics"}) > 300
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A pool's status is out of date.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            was last observed {{ $value | humanizeDuration }} ago.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#losing-temporal
      - alert: PoolforgeDemandUnknown
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="AgentMachineDemandFound"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pool cannot read its NodePool's demand.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            cannot tell how many VMs it needs.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#agentmachinedemandfound
      - alert: PoolforgeInfraEnvUnavailable
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="InfraEnvAvailable"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pool's InfraEnv offers no discovery ISO.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has no usable InfraEnv.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#infraenvavailable
      - alert: PoolforgeVsphereNotReady
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="VsphereReady"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pool cannot use vCenter.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }} cannot log in to vCenter or use its inventory.
            To replace its credentials, see https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#vcenter
            and to leave a datastore, see https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#emptying-a-datastore
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#vsphereready
      - alert: PoolforgeOpenStackNotReady
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="OpenStackReady"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pool cannot use OpenStack.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }} cannot log in to OpenStack or use what its spec names.
            To replace its credentials, see https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#openstack
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#openstackready
      - alert: PoolforgeAddressesNotReady
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="AddressesReady"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pool cannot reserve its static addresses.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has static addresses that it cannot use.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#addressesready
      - alert: PoolforgeAddressesLow
        expr: |
          max by (namespace, exported_namespace, kind, pool, entry) (agent_forge_pool_addresses{job="poolforge-metrics", state="free"})
          <= clamp_min(0.1 * sum by (namespace, exported_namespace, kind, pool, entry) (agent_forge_pool_addresses{job="poolforge-metrics"}), 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pool's static addresses are running out.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has {{ $value }} free addresses left in spec.staticAddresses[{{ $labels.entry }}].
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#few-addresses
      - alert: PoolforgeAddressClash
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="AddressClash"}) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Others have some of a pool's static addresses.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has addresses that are not its own alone.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#addressclash
      - alert: PoolforgeISONotReady
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="ISOReady"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A pool's discovery ISO is not on the datastore or in Glance.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has no current ISO to boot VMs from.
            To move its ISOs to another datastore, see https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#the-iso-datastore
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#isoready
      - alert: PoolforgeCapacityUnsatisfied
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="CapacitySatisfied"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 45m
        labels:
          severity: warning
        annotations:
          summary: A pool lacks capacity.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has had too few Agents for 45 minutes.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#a-stuck-machine
      - alert: PoolforgeVMsUnhealthy
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="VMsHealthy"}) == 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pool has failing VMs.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has VMs that need attention.
            If one of them has a Machine, see https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#a-stuck-machine
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#vmshealthy
      - alert: PoolforgeReleaseStuck
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_stuck_releases{job="poolforge-metrics"}) > 0
          unless max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Paused"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pool cannot remove VMs that it no longer needs.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has {{ $value }} VMs whose release fails or is overdue.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/runbooks.md#a-stuck-machine
      - alert: PoolforgeVMsWithoutPool
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_vms_without_pool{job="poolforge-metrics"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: VMs belong to a pool that does not exist.
          description: >-
            {{ $value }} {{ if eq $labels.kind "openstack" }}OpenStackAgents{{ else }}VsphereAgents{{ end }} name the missing pool
            {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }},
            so nothing removes their VMs.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#vmshealthy
      - alert: PoolforgeStrayVMs
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="StrayVMs"}) == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: vCenter or OpenStack holds VMs that a pool does not track.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has VMs without {{ if eq $labels.kind "openstack" }}an OpenStackAgent{{ else }}a VsphereAgent{{ end }}.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#strayvms
      - alert: PoolforgeDeletionStuck
        expr: |
          max by (namespace, exported_namespace, kind, pool) (agent_forge_pool_condition{job="poolforge-metrics", type="Deleting"}) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A pool's deletion does not finish.
          description: >-
            Pool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.pool }}{{ with $labels.kind }} ({{ . }}){{ end }}
            has been deleting for an hour.
          runbook_url: https://github.com/poolforge/poolforge/blob/main/docs/troubleshooting.md#deleting
