package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/vm"
)

// Next is what is to be done after a pass.
type Next struct {
	// Gone says that the pool needs no more passes. Finish says that only its clean-up is left.
	Gone, Finish bool

	Tasks      []Task
	RefreshISO bool
	// Survey is zero unless one is due.
	Survey Survey
	// Announced marks how far the approvals that only wait have been asked for.
	Announced time.Time

	// Rest is the least time until the next pass. WakeAfter, if set, is the most.
	Rest, WakeAfter time.Duration

	// Pool is the pool as the pass left it at ObservedAt. It is nil if there was nothing to observe.
	Pool       *hub.Pool
	ObservedAt time.Time
}

// Task asks for one of a VM's workflows to be running.
type Task struct {
	Kind plan.TaskKind
	VM   vm.Ref
	// Due says that the workflow has work now.
	Due bool
	// Deadline ends an approval's wait.
	Deadline time.Time
	// Why is the reason for a release, and EndsApproval says that the VM's approval may still be waiting.
	Why          string
	EndsApproval bool
}

// Survey identifies a look at the platform.
type Survey struct {
	// Cause changes when there is a new reason to look.
	Cause string
	At    time.Time
}

const (
	// restPerVM keeps the cost of planning, which grows with the pool, a fixed share of the time.
	restPerVM = 5 * time.Millisecond
	minRest   = 100 * time.Millisecond
	maxRest   = 5 * time.Second
	// starterInterval is how often the starter signals anyway. Only something sooner needs a timer.
	starterInterval = 30 * time.Second

	// retrySurvey is how soon a survey that found a problem is repeated, and so how soon a mended Secret is read.
	retrySurvey = 15 * time.Second
	// choreSurvey is how soon a survey follows when it has work to do.
	choreSurvey = 5 * time.Second
)

func (p *pass) next() Next {
	policy := p.Snapshot.Policy
	next := Next{
		Finish:     policy.Deleting && !policy.Paused && len(p.Members) == 0,
		Announced:  p.plan.Announced,
		Rest:       p.rest(),
		Pool:       p.Pool,
		ObservedAt: p.Snapshot.Now,
	}
	for _, task := range p.plan.Tasks {
		next.Tasks = append(next.Tasks, p.task(task))
	}
	if !p.plan.Next.IsZero() {
		next.wakeAt(p.plan.Next)
	}
	if p.mayRefreshISO() {
		next.RefreshISO = next.dueOrWake(p.ISO().DueAt(p.isoMissed()))
	}
	cause := fmt.Sprint(p.Pool.UID, p.Pool.Generation, policy.Frozen())
	if cause != p.memory.Surveyed.Cause || next.dueOrWake(p.memory.Surveyed.At.Add(p.surveyInterval())) {
		next.Survey = Survey{Cause: cause, At: next.ObservedAt}
	}
	return next
}

// dueOrWake reports whether a time has come, and otherwise asks for a pass then.
func (n *Next) dueOrWake(at time.Time) bool {
	if !n.ObservedAt.Before(at) {
		return true
	}
	n.wakeAt(at)
	return false
}

func (n *Next) wakeAt(at time.Time) {
	after := max(at.Sub(n.ObservedAt), minRest)
	if after < starterInterval && (n.WakeAfter == 0 || after < n.WakeAfter) {
		n.WakeAfter = after
	}
}

// rest is zero for a small pool, whose passes are not worth a timer.
func (p *pass) rest() time.Duration {
	rest := time.Duration(max(len(p.Members), len(p.Snapshot.Claims))) * restPerVM
	if rest < minRest {
		return 0
	}
	return min(rest, maxRest)
}

func (p *pass) task(planned plan.Task) Task {
	member := p.Members[planned.VM]
	facts := &p.Snapshot.VMs[planned.VM]
	state := p.plan.States[planned.VM]
	task := Task{Kind: planned.Kind, VM: vm.Ref{Pool: p.Pool.Key(), Name: member.Name, UID: member.UID}, Due: planned.Due}
	switch planned.Kind {
	case plan.Approve:
		task.Deadline = state.Deadline
	case plan.Release:
		task.Why = state.Reason
		task.EndsApproval = facts.Stage == plan.Started && !facts.ApprovalRecorded
	}
	return task
}

func (p *pass) mayRefreshISO() bool {
	policy := p.Snapshot.Policy
	return !policy.Deleting && !policy.Frozen() && p.InfraEnvProblem() == nil && p.Pool.PlatformReady()
}

// isoMissed reports whether a VM has found the ISO gone.
func (p *pass) isoMissed() bool {
	return slices.ContainsFunc(p.Snapshot.VMs, func(facts plan.VM) bool { return facts.ProvisionFailure.Reason == plan.ReasonISOMissing })
}

// surveyInterval is the time from one survey to the next, as things stand.
func (p *pass) surveyInterval() time.Duration {
	policy := p.Snapshot.Policy
	failing := !p.Pool.PlatformReady()
	chores := !policy.Frozen() && spreadOf(p.Pool, p.Members).Changed()
	for i := range p.Snapshot.VMs {
		facts := &p.Snapshot.VMs[i]
		failing = failing || facts.ProvisionFailure.Reason != "" || facts.ReleaseFailure.Reason != "" || facts.UpkeepFailing
		chores = chores || facts.AwaitsTakeover() || plan.EjectDue(policy, facts, p.Snapshot.Now)
	}
	switch {
	case failing:
		return min(p.SurveyInterval, retrySurvey)
	case chores:
		return min(p.SurveyInterval, choreSurvey)
	}
	return p.SurveyInterval
}
