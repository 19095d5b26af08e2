package pool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/vm"
)

// Next is what is to be done after a pass. Nothing repeats a pass by itself, so it names every time at which one is due.
type Next struct {
	// Gone says that the pool needs no more passes. Finish says that only its clean-up is left.
	Gone, Finish bool

	Tasks      []Task
	Dismissals []Dismissal
	RefreshISO bool
	// Survey is zero unless one is due.
	Survey Survey
	// Announced marks how far the approvals that only wait have been asked for.
	Announced time.Time
	// Circumstances changes when work that has failed deserves another try at once.
	Circumstances string

	// WakeAfter, if set, is when the next pass is due although nothing has changed. WakeFor says why.
	WakeAfter time.Duration
	WakeFor   string
	// Retry, if set, says what the pass has failed to do. It is to be repeated after a back-off.
	Retry string
	// Decision is the plan in one line.
	Decision string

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
	// Machine and FailureDomain are the VM's, if it has them.
	Machine, FailureDomain string
}

// Dismissal tells a workflow that may be waiting that its VM has been given up.
type Dismissal struct {
	Kind plan.TaskKind
	VM   string
	// Fault is empty if the VM is merely not needed.
	Fault plan.Finding
}

// soonest keeps passes that ask for each other apart.
const soonest = 100 * time.Millisecond

func (p *pass) next() Next {
	policy := p.Snapshot.Policy
	next := Next{
		Finish:        policy.Deleting && !policy.Paused && len(p.Members) == 0,
		Dismissals:    p.dismissals(),
		Announced:     p.plan.Announced,
		Circumstances: p.circumstances(),
		Decision:      p.decision(),
		Pool:          p.Pool,
		ObservedAt:    p.Snapshot.Now,
	}
	for _, task := range p.plan.Tasks {
		next.Tasks = append(next.Tasks, p.task(task))
	}
	failure := cmp.Or(p.writeFailure, p.retirement.retry(), p.addresses.retry(), p.missingNamespace())
	if failure != nil {
		next.Retry = problem.Of(failure).Message
	}

	backoff := p.plan.Backoff
	if backoff != nil && p.plan.Next.Equal(backoff.RetryAt.Time) {
		next.wakeAt(p.plan.Next, "the back-off after failed VMs ends")
	}
	nextWindow := p.plan.RolloutStatus.NextWindow
	if nextWindow != nil && p.plan.Next.Equal(nextWindow.Time) {
		next.wakeAt(p.plan.Next, "the next window opens")
	}
	next.wakeAt(p.plan.Next, "the next deadline comes")
	if slices.Contains(p.overtaken, true) {
		next.wakeAt(next.ObservedAt.Add(time.Second), "the records that changed during the plan are judged again")
	}
	next.wakeAt(p.PauseEnds(next.ObservedAt), "the pause ends")
	refreshAt, wanted := p.ISO().RefreshAt(p.isoMissed())
	if wanted && p.MayRefreshISO(next.ObservedAt) {
		next.RefreshISO = next.dueOrWake(refreshAt, "the back-off of the ISO's refresh ends")
	}
	p.planGrantCheck(&next)
	p.planSlots(&next)
	p.planSurvey(&next)
	return next
}

// dueOrWake reports whether a time has come, and otherwise asks for a pass then.
func (n *Next) dueOrWake(at time.Time, why string) bool {
	if !n.ObservedAt.Before(at) {
		return true
	}
	n.wakeAt(at, why)
	return false
}

// wakeAt asks for a pass at a time, unless that is zero or one is due sooner.
func (n *Next) wakeAt(at time.Time, why string) {
	after := max(at.Sub(n.ObservedAt), soonest)
	if !at.IsZero() && (n.WakeAfter == 0 || after < n.WakeAfter) {
		n.WakeAfter = after
		n.WakeFor = why
	}
}

// circumstances covers what can mend a failing step: a person's change, the end of an outage, or the upload of an ISO.
func (p *pass) circumstances() string {
	stored := p.Pool.Status
	return digest.Short(fmt.Sprintln(p.ISO().Request(), stored.Survey.SecretVersion, p.Pool.PlatformReady(), p.Settings(), stored.ISO.UploadedAt,
		p.ISO().Holders(), len(stored.ISO.DatastoreFailures)))
}

// decision names the obstacle of a pool that has nothing to do and is not ready.
func (p *pass) decision() string {
	ready := status.OfPool(p.Pool).Failure(v1alpha1.ConditionReady)
	decision := p.plan.Decision
	switch {
	case decision != "":
	case p.Snapshot.Policy.Frozen():
		decision = "change nothing, because " + plan.FrozenNote
	case ready.Reason != "" && ready.Reason != plan.ReasonProvisioning:
		decision = "held up by " + ready.Reason
	case ready.Reason != "" || len(p.plan.Tasks) > 0:
		decision = "wait"
	case p.Snapshot.Blocked != "":
		decision = "wait, because " + p.Snapshot.Blocked
	default:
		decision = "nothing to do"
	}
	return p.plan.Demand + ": " + decision
}

func (p *pass) task(planned plan.Task) Task {
	member := p.Members[planned.VM]
	facts := &p.Snapshot.VMs[planned.VM]
	state := p.plan.States[planned.VM]
	task := Task{
		Kind:          planned.Kind,
		VM:            vm.Ref{Pool: p.Pool.Key(), Name: member.Name, UID: member.UID},
		Due:           planned.Due,
		FailureDomain: facts.Domain,
	}
	if facts.Machine != nil {
		task.Machine = facts.Machine.Name
	} else if member.Status.VM.MachineRef != nil {
		task.Machine = member.Status.VM.MachineRef.Name
	}
	switch planned.Kind {
	case plan.Approve:
		task.Deadline = state.Deadline
	case plan.Release:
		task.Why = state.Reason
		task.EndsApproval = facts.Stage == plan.Started && !facts.ApprovalRecorded
	}
	return task
}

// dismissals name the workflows that would otherwise wait on for a VM that this pass has given up. They are named
// again when its release is to begin, because a pass can fail after it has written its judgements.
func (p *pass) dismissals() []Dismissal {
	releasing := make([]bool, len(p.Members))
	for _, task := range p.plan.Tasks {
		releasing[task.VM] = task.Kind == plan.Release
	}
	var dismissals []Dismissal
	for i, state := range p.plan.States {
		facts := &p.Snapshot.VMs[i]
		isNews := !plan.GivenUp(facts.Phase) || (releasing[i] && !facts.ReleaseBegun)
		if !plan.GivenUp(state.Phase) || !isNews || p.overtaken[i] {
			continue
		}
		dismissal := Dismissal{VM: facts.Name}
		if state.Phase == v1alpha1.PhaseOrphaned {
			dismissal.Fault = state.Finding
		}
		switch {
		case facts.Stage != plan.Started && facts.ProvisionFailure.Reason != "":
			dismissal.Kind = plan.Provision
		case facts.Stage == plan.Started && !facts.ApprovalRecorded:
			dismissal.Kind = plan.Approve
		default:
			continue
		}
		dismissals = append(dismissals, dismissal)
	}
	return dismissals
}

// isoMissed reports whether a VM has found the ISO gone, or whether it lacks some slots.
func (p *pass) isoMissed() bool {
	if p.addresses.book != nil && p.addresses.book.AwaitsISO() {
		return true
	}
	return slices.ContainsFunc(p.Snapshot.VMs, func(facts plan.VM) bool { return facts.ProvisionFailure.Reason == plan.ReasonISOMissing })
}
