package starter

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

func poolGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("agent_forge_pool_"+name, help, append([]string{"namespace", "pool"}, labels...), nil)
}

var (
	cpuGauge             = poolGauge("vm_cpu_cores", "Virtual CPUs of one VM of the pool.")
	memoryGauge          = poolGauge("vm_memory_bytes", "Memory of one VM of the pool.")
	diskGauge            = poolGauge("vm_disk_bytes", "Disks of one VM of the pool.")
	allocatedCPUGauge    = poolGauge("allocated_cpu_cores", "Virtual CPUs of all the pool's VMs, as they are.")
	allocatedMemoryGauge = poolGauge("allocated_memory_bytes", "Memory of all the pool's VMs, as they are.")
	allocatedDiskGauge   = poolGauge("allocated_disk_bytes", "Capacity of the own disks of all the pool's VMs, as they are.")
	capacityGauge        = poolGauge("capacity", "Demand and supply of the pool.", "state")
	phaseGauge           = poolGauge("vms", "VMs of the pool by phase.", "phase")
	conditionGauge       = poolGauge("condition", "1 if the pool's condition is True.", "type", "reason")
	ageGauge             = poolGauge("last_observation_age_seconds", "Time since the pool's status was last known to be current.")
)

// gauges are computed from the cache at each scrape, so they cannot outlive what they count.
type gauges struct{ *Starter }

func (gauges) Describe(out chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{
		cpuGauge, memoryGauge, diskGauge, capacityGauge, phaseGauge, conditionGauge, ageGauge, stuckReleasesGauge, withoutPoolGauge,
		allocatedCPUGauge, allocatedMemoryGauge, allocatedDiskGauge,
	}
	for _, desc := range all {
		out <- desc
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	if err := g.collect(context.Background(), out); err != nil {
		out <- prometheus.NewInvalidMetric(capacityGauge, err)
	}
}

func (g gauges) collect(ctx context.Context, out chan<- prometheus.Metric) error {
	pools, err := hub.VSphere.ListPools(ctx, g.Hub.Cache)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		members, err := g.Hub.CachedMembers(ctx, pool.Key())
		if err != nil {
			return err
		}
		phases := countPhases(members)
		samples := poolSamples{pool: pool, out: out}
		samples.emit(ageGauge, g.progress.age(poolRef(pool.Key())).Seconds())
		samples.emit(stuckReleasesGauge, float64(countStuckReleases(members)))
		samples.emitHardware()
		samples.emitAllocated(members)
		samples.emitPhases(phases)
		samples.emitCapacity(phases)
		samples.emitConditions()
	}
	return g.collectVMsWithoutPool(ctx, pools, out)
}

// countPhases counts a member that has no status yet as provisioning.
func countPhases(members []*hub.Member) map[v1alpha1.Phase]int32 {
	phases := map[v1alpha1.Phase]int32{}
	for _, member := range members {
		phases[cmp.Or(member.Status.VM.Phase, v1alpha1.PhaseProvisioning)]++
	}
	return phases
}

// poolSamples sends the gauges of one pool to a scrape.
type poolSamples struct {
	pool *hub.Pool
	out  chan<- prometheus.Metric
}

func (s poolSamples) emit(desc *prometheus.Desc, value float64, labels ...string) {
	labels = append([]string{s.pool.Namespace, s.pool.Name}, labels...)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// emitHardware emits nothing for a kind of pool whose spec does not give the size of a VM.
func (s poolSamples) emitHardware() {
	pool, ok := s.pool.Object.(*v1alpha1.VsphereAgentPool)
	if !ok {
		return
	}
	template := &pool.Spec.Template
	diskGiB := float64(template.DiskGiB)
	for _, disk := range template.AdditionalDisks {
		diskGiB += float64(disk.SizeGiB)
	}
	s.emit(cpuGauge, float64(template.NumCPUs))
	s.emit(memoryGauge, float64(template.MemoryMiB)*(1<<20))
	s.emit(diskGauge, diskGiB*(1<<30))
}

// emitAllocated leaves out the VMs that are gone and still have a record.
func (s poolSamples) emitAllocated(members []*hub.Member) {
	var total v1alpha1.VMSize
	for _, member := range members {
		progress := &member.Status.Progress
		if progress.Release.Stage == v1alpha1.ReleaseDestroyed || progress.Trouble.Reason == plan.ReasonVMMissing {
			continue
		}
		size := member.Status.Record.Size
		total.CPUs += size.CPUs
		total.MemoryMiB += size.MemoryMiB
		total.DiskBytes += size.DiskBytes
	}
	s.emit(allocatedCPUGauge, float64(total.CPUs))
	s.emit(allocatedMemoryGauge, float64(total.MemoryMiB)*(1<<20))
	s.emit(allocatedDiskGauge, float64(total.DiskBytes))
}

func (s poolSamples) emitPhases(phases map[v1alpha1.Phase]int32) {
	all := []v1alpha1.Phase{v1alpha1.PhaseProvisioning, v1alpha1.PhaseAvailable, v1alpha1.PhaseBound, v1alpha1.PhaseReleased, v1alpha1.PhaseOrphaned}
	for _, phase := range all {
		s.emit(phaseGauge, float64(phases[phase]), string(phase))
	}
}

func (s poolSamples) emitCapacity(phases map[v1alpha1.Phase]int32) {
	counts := &s.pool.Status.Counts
	states := map[string]int32{
		"desired":                counts.DesiredReplicas,
		"agent_machines":         counts.AgentMachines,
		"waiting_agent_machines": counts.WaitingAgentMachines,
		"unready_agent_machines": counts.UnreadyAgentMachines,
		"without_agent":          counts.AgentMachinesWithoutAgent,
		"matching_agents":        counts.MatchingAgents,
		"bound_agents":           counts.BoundAgents,
		"available_agents":       counts.AvailableAgents,
		"pending_owned_vms":      phases[v1alpha1.PhaseProvisioning],
		"demand_deficit":         counts.DemandDeficit,
	}
	for state, count := range states {
		s.emit(capacityGauge, float64(count), state)
	}
}

func (s poolSamples) emitConditions() {
	for _, condition := range s.pool.Status.Conditions {
		var holds float64
		if condition.Status == metav1.ConditionTrue {
			holds = 1
		}
		s.emit(conditionGauge, holds, condition.Type, condition.Reason)
	}
}
