package starter

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

func poolGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("agent_forge_pool_"+name, help, append([]string{"namespace", "pool"}, labels...), nil)
}

var (
	cpuGauge       = poolGauge("vm_cpu_cores", "Virtual CPUs of one VM of the pool.")
	memoryGauge    = poolGauge("vm_memory_bytes", "Memory of one VM of the pool.")
	diskGauge      = poolGauge("vm_disk_bytes", "Disks of one VM of the pool.")
	capacityGauge  = poolGauge("capacity", "Demand and supply of the pool.", "state")
	phaseGauge     = poolGauge("vms", "VMs of the pool by phase.", "phase")
	conditionGauge = poolGauge("condition", "1 if the pool's condition is True.", "type", "reason")
	ageGauge       = poolGauge("last_observation_age_seconds", "Time since the pool's workflow was last known to observe it.")
)

// gauges are computed from the cache at each scrape, so they cannot outlive their pool.
type gauges struct{ *Starter }

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{cpuGauge, memoryGauge, diskGauge, capacityGauge, phaseGauge, conditionGauge, ageGauge} {
		out <- desc
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx := context.Background()
	var pools v1alpha1.VsphereAgentPoolList
	err := g.Hub.Cache.List(ctx, &pools)
	for i := 0; i < len(pools.Items) && err == nil; i++ {
		err = g.collectPool(ctx, &pools.Items[i], out)
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(capacityGauge, err)
	}
}

func (g gauges) collectPool(ctx context.Context, pool *v1alpha1.VsphereAgentPool, out chan<- prometheus.Metric) error {
	ref := activities.PoolRef{Namespace: pool.Namespace, Name: pool.Name}
	var members v1alpha1.VsphereAgentList
	if err := g.Hub.Cache.List(ctx, &members, client.MatchingFields{hub.IndexPool: ref.String()}); err != nil {
		return err
	}
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{pool.Namespace, pool.Name}, labels...)...)
	}
	template, counts := &pool.Spec.Template, &pool.Status.Counts
	diskGiB := float64(template.DiskGiB)
	for _, disk := range template.AdditionalDisks {
		diskGiB += float64(disk.SizeGiB)
	}
	emit(cpuGauge, float64(template.NumCPUs))
	emit(memoryGauge, float64(template.MemoryMiB)*(1<<20))
	emit(diskGauge, diskGiB*(1<<30))
	emit(ageGauge, g.progress.age(ref).Seconds())

	phases := map[v1alpha1.Phase]int32{}
	for i := range members.Items {
		phases[members.Items[i].Status.VM.Phase]++
	}
	phases[v1alpha1.PhaseProvisioning] += phases[""]
	for _, phase := range []v1alpha1.Phase{
		v1alpha1.PhaseProvisioning, v1alpha1.PhaseAvailable, v1alpha1.PhaseBound, v1alpha1.PhaseReleased, v1alpha1.PhaseOrphaned,
	} {
		emit(phaseGauge, float64(phases[phase]), string(phase))
	}
	for state, value := range map[string]int32{
		"desired": counts.DesiredReplicas, "agent_machines": counts.AgentMachines, "waiting_agent_machines": counts.WaitingAgentMachines,
		"unready_agent_machines": counts.UnreadyAgentMachines, "without_agent": counts.AgentMachinesWithoutAgent,
		"matching_agents": counts.MatchingAgents, "bound_agents": counts.BoundAgents, "available_agents": counts.AvailableAgents,
		"pending_owned_vms": phases[v1alpha1.PhaseProvisioning], "demand_deficit": counts.DemandDeficit,
	} {
		emit(capacityGauge, float64(value), state)
	}
	for _, c := range pool.Status.Conditions {
		var holds float64
		if c.Status == metav1.ConditionTrue {
			holds = 1
		}
		emit(conditionGauge, holds, c.Type, c.Reason)
	}
	return nil
}
