package plan

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Plan is what to do about a snapshot.
type Plan struct {
	// States parallels the snapshot's VMs.
	States []State
	// Create holds the failure domain of each VM to create.
	Create []string
	// CreateBecause parallels Create, and says why each VM is wanted.
	CreateBecause []string
	SlotDemand    SlotDemand
	Tasks         []Task
	// Withhold names the Agents to keep from Machines.
	Withhold []Withhold
	// Reselect names AgentMachines whose selector is to be rewritten.
	Reselect []string
	// Admit indexes the VMs to ask the PoolQuotas for.
	Admit []int
	// Retire names the nodes whose Machines are to be deleted, once RolloutStatus is recorded.
	Retire []v1alpha1.Replacement
	// NeedsLiveNodes asks for another plan, from a snapshot that is not FromCache.
	NeedsLiveNodes bool
	// DueMachine names a Machine that is to be deleted sooner or later, if there is one.
	DueMachine string
	// Actions describe the plan to people, including what a frozen pool would do.
	Actions []v1alpha1.PlannedAction

	// Demand and Decision are the plan in a few words, such as "3 Machines wait, 1 spare" and "create 2".
	Demand, Decision string

	// Counts leaves out the Agent counts, which no rule needs.
	Counts        v1alpha1.Counts
	Capacity      Verdict
	Rollout       Verdict
	RolloutStatus v1alpha1.RolloutStatus
	Spares        *v1alpha1.SparesStatus
	DemandHistory *v1alpha1.DemandHistory
	Standing      *v1alpha1.QuotaStanding
	Backoff       *v1alpha1.Backoff
	FullDomains   []v1alpha1.FullDomain
	FailedDomains []v1alpha1.FailedDomain

	// Announced says that every VM started before it has had its waiting ApproveAgent asked for, once.
	Announced time.Time
	// Next is when the plan changes by the clock alone; zero means never.
	Next time.Time
}

// Verdict is a Finding that is good or bad.
type Verdict struct {
	OK bool
	Finding
}

// planner carries one run of the rules.
type planner struct {
	Snapshot
	out Plan

	// needed counts the waiting Machines that only a VM can serve; unservable ones no VM can.
	needed, undecided int
	unservable        []string
	// silent are the Machines with no Agent about which the provider says nothing. lastWaiting is when the newest of the others came.
	silent      []Claim
	lastWaiting time.Time
	// wanted is how many unbound VMs the waiting Machines and the spares call for. target is how many the pool should
	// have: it adds the replacements of nodes, and keeps to the ceiling.
	spares, wanted, target int
	rollout                rollout
	quotaShare             quotaShare
	// heldBack has the indexes of the VMs that may not be made yet.
	heldBack []int
	// short is how many VMs are missing from wanted after this plan.
	short int

	// operations and lightTasks are the tasks that are wanted, before their limits apply.
	operations []operation
	stuck      []Task
	lightTasks []Task
}

// Make applies the rules.
func Make(s Snapshot) Plan {
	p := newPlanner(s)
	p.planCapacity()
	p.retire()
	p.reportStanding()
	p.withholdAgents()
	p.assignTasks()
	p.out.Counts.ReadyReplicas = int32(p.count(Installed))
	p.out.Capacity = p.capacity()
	if len(p.out.Actions) == 0 {
		p.act(v1alpha1.ActionNoop, "", p.out.Capacity.Message)
	}
	if s.Policy.Frozen() {
		p.out.Create = nil
		p.out.Reselect = nil
	}
	p.out.Demand = p.describeDemand()
	p.out.Decision = p.describeDecision()
	return p.out
}

func newPlanner(s Snapshot) *planner {
	p := &planner{Snapshot: s}
	for i := range s.VMs {
		p.out.States = append(p.out.States, p.judge(&s.VMs[i]))
	}
	return p
}

// planCapacity decides which unbound VMs go, and which are made.
func (p *planner) planCapacity() {
	p.countDemand()
	p.trackFailures()
	p.trackFailedDomains()
	p.planRollout()
	p.shareQuota()
	p.chooseSpares()
	p.setTarget()
	p.leaveCordonedDomains()
	p.shrink()
	p.holdBackManual()
	p.holdBackUnaddressed()
	p.holdBackUnadmitted()
	p.grow()
}

const maxActions = 20

func (p *planner) act(kind v1alpha1.ActionType, name, reason string) {
	if len(p.out.Actions) < maxActions {
		p.out.Actions = append(p.out.Actions, v1alpha1.PlannedAction{Type: kind, Name: name, Reason: reason})
	}
}

// reached reports whether t has come, and otherwise asks for a new plan then.
func (p *planner) reached(t time.Time) bool {
	if !p.Now.Before(t) {
		return true
	}
	p.planAt(t)
	return false
}

// planAt asks for a new plan at a time, unless that is zero or one is wanted sooner.
func (p *planner) planAt(t time.Time) {
	if !t.IsZero() && (p.out.Next.IsZero() || t.Before(p.out.Next)) {
		p.out.Next = t
	}
}

// vmsWhere returns the indexes of the VMs that pass a test.
func (p *planner) vmsWhere(test func(*VM, State) bool) []int {
	var found []int
	for i := range p.VMs {
		if test(&p.VMs[i], p.out.States[i]) {
			found = append(found, i)
		}
	}
	return found
}

func (p *planner) count(test func(*VM, State) bool) int { return len(p.vmsWhere(test)) }

func isBound(_ *VM, state State) bool { return state.Phase == v1alpha1.PhaseBound }
