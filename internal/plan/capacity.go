package plan

import (
	"fmt"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// ReasonProvisioning says that capacity is short only because it is on its way.
const ReasonProvisioning = "Provisioning"

func (p *planner) capacity() Verdict {
	unmet := func(reason, format string, args ...any) Verdict {
		return Verdict{Finding: Finding{reason, fmt.Sprintf(format, args...)}}
	}
	available := p.count(func(_ *VM, s State) bool { return s.Phase == v1alpha1.PhaseAvailable })
	waiting := p.out.Counts.WaitingAgentMachines
	overdue := p.silentTooLong()
	switch {
	case p.Policy.Deleting:
		return Verdict{OK: waiting == 0, Finding: Finding{"PoolDeleted", "the pool is being deleted and makes no more VMs"}}
	case !p.DemandKnown:
		return unmet("DemandUnknown", "no VM is made or given up until %s is True", v1alpha1.ConditionDemandFound)
	case len(p.unservable) > 0:
		return unmet("SelectorMismatch", "spec.agent.labels do not match the selector of the AgentMachines %s; "+
			"add the labels that they ask for, or delete their Machines", problem.List(p.unservable))
	case p.short > 0 && len(p.VMs)+len(p.out.Create) >= p.Policy.MaxSize && (p.target < p.wanted || len(p.out.Create) == 0):
		return unmet(reasonMaxSize, "%d more VMs are wanted, but spec.scaling.maxSize is %d; raise it or scale down", p.short, p.Policy.MaxSize)
	case p.short > 0 && p.Policy.ObserveOnly:
		return unmet("ObserveOnly", "%d more VMs are wanted; set spec.managementPolicy to FullControl to make them", p.short)
	case p.short > 0 && p.Policy.Paused:
		return unmet("Paused", "%d more VMs are wanted, but the pool is paused", p.short)
	case p.short > 0 && p.backingOff():
		return unmet("BackingOff", "VMs keep failing, so the next are made at %s; the last was %s",
			p.out.Backoff.RetryAt.UTC().Format(time.RFC3339), p.out.Backoff.Message)
	case p.short > 0 && len(p.openDomains()) == 0:
		return Verdict{Finding: p.whyNoDomain()}
	case p.short > 0 && p.Blocked != "":
		return unmet("Blocked", "%d more VMs are wanted, but %s", p.short, p.Blocked)
	case p.short > 0 && p.heldByQuota():
		return unmet(ReasonPoolQuota, "%d more VMs are wanted, but %s", p.short, p.Quota.Why)
	case p.short > 0 && p.out.SlotDemand.Missing > 0:
		shortage := p.Slots.shortageIn(p.out.SlotDemand.Domains)
		return unmet(shortage.Reason, "%d more VMs are wanted, but %s", p.short, shortage.Message)
	case len(overdue) > 0:
		return unmet("ProviderSilent", "the agent provider neither binds an Agent nor asks for one for the AgentMachines %s, "+
			"so no VM is made for them: %s", claimNames(overdue), overdue[0].Silence)
	case waiting > 0 && available >= p.needed && p.offerIgnored():
		return unmet("AgentsNotTaken", "%d Machines wait although Agents are free; check that the Agents have the labels that the "+
			"NodePool selects, such as an AgentClassification's, that its user-data Secret exists, and the agent provider's log", waiting)
	case waiting > 0 && available >= p.needed:
		return unmet(ReasonProvisioning, "%d Machines are waiting for the agent provider to bind free Agents", waiting)
	case available < p.wanted:
		return unmet(ReasonProvisioning, "%d of the %d VMs wanted for waiting Machines and spares are ready", available, p.wanted)
	case len(p.silent) > 0:
		return unmet(ReasonProvisioning, "waiting for the agent provider to look at the AgentMachines %s; if this lasts, %s",
			claimNames(p.silent), p.silent[0].Silence)
	}
	return Verdict{OK: true, Finding: Finding{"Satisfied", "no Machine is waiting for a host"}}
}
