package observe

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// Stage says how far a member's VM has come.
func (w *World) Stage(member *hub.Member) plan.Stage {
	record := &member.Status.Record
	// agent-forge-operator stores the UUID of a running VM, and no record.
	takenOver := record.Server == "" && member.Status.VM.BIOSUUID != ""
	switch {
	case record.PoweredOnAt != nil || takenOver:
		return plan.Started
	case record.ID != "" || record.CreatingSince != nil:
		return plan.Creating
	case record.Server != "" || member.Annotations[v1alpha1.AnnotationPoolUID] == string(w.Pool.UID):
		return plan.Pending
	}
	return plan.Unknown
}

// AskedDomain is the failure domain in which a member's VM is to be made.
func (w *World) AskedDomain(member *hub.Member) string {
	return w.Pool.Domain(member.Annotations[v1alpha1.AnnotationFailureDomain])
}

// AdoptedDomain is the failure domain in which a member's VM counts if it is found and not made.
func (w *World) AdoptedDomain(member *hub.Member) string {
	return w.Pool.DomainOfFound(member.Annotations[v1alpha1.AnnotationFailureDomain])
}

// DomainOf is the failure domain in which a member's VM is, or will be.
func (w *World) DomainOf(member *hub.Member) string {
	switch {
	case member.Status.Record.TemplateHash != "":
		return member.Status.Record.FailureDomain
	case w.Stage(member) == plan.Started:
		return w.AdoptedDomain(member)
	}
	return w.AskedDomain(member)
}

// VM puts a member and what uses it into the planner's words.
func (w *World) VM(member *hub.Member, usage hub.Usage) plan.VM {
	seen := &member.Status.VM
	record := &member.Status.Record
	progress := &member.Status.Progress
	release := progress.Release
	return plan.VM{
		Name:      member.Name,
		CreatedAt: member.CreationTimestamp.Time,
		Stage:     w.Stage(member),
		StartedAt: timeOf(record.PoweredOnAt),

		Domain:           w.DomainOf(member),
		TemplateHash:     record.TemplateHash,
		ISOHash:          record.ISOURLHash,
		ISORecipe:        record.ISORecipe,
		Manual:           member.Annotations[v1alpha1.AnnotationManual] != "",
		NotInUse:         isTrue(member.Annotations[v1alpha1.AnnotationNotInUse]),
		ReplaceRequested: hub.Marked(member, v1alpha1.AnnotationReplace),
		DoNotDisrupt:     isProtected(member, usage),
		Restored:         record.Restored,
		Retained:         member.Retained,
		Deleting:         member.DeletionTimestamp != nil,

		Phase:      seen.Phase,
		Reason:     seen.Reason,
		PhaseSince: timeOf(seen.LastTransitionTime),

		ProvisionFailure: plan.Finding(progress.ProvisionFailure),
		FailingSince:     timeOf(progress.FailingSince),
		PowerOffSentAt:   timeOf(progress.PowerOffSentAt),
		UpkeepFailing:    progress.UpkeepFailure.Reason != "",
		Trouble:          plan.Finding(progress.Trouble),
		ApprovalRecorded: progress.AgentSetUp,
		ReleaseBegun:     release.Stage != "",
		Destroying:       release.Stage == v1alpha1.ReleaseDestroying || release.Stage == v1alpha1.ReleaseDestroyed,
		ReleaseFailure:   plan.Finding(release.Failure),
		ISOEjected:       progress.ISOEjected,
		EjectBegun:       member.Status.ISOEjection != nil,
		EjectRetryAt:     timeOf(record.EjectRetryAt),

		Agent:      w.agent(member, usage),
		Machine:    w.machine(usage),
		HadAgent:   seen.AgentRef != nil,
		HadMachine: seen.MachineRef != nil,

		NotSeenLeaving: progress.BoundAgent != "" && !slices.Contains(usage.OutsideClusters, progress.BoundAgent),
	}
}

// isProtected reports whether a VM's record or its Machine has the annotation do-not-disrupt.
func isProtected(member *hub.Member, usage hub.Usage) bool {
	hasMachine := usage.Machine != nil && usage.Machine.Machine != nil
	return hub.Marked(member, v1alpha1.AnnotationDoNotDisrupt) || (hasMachine && hub.Marked(usage.Machine.Machine, v1alpha1.AnnotationDoNotDisrupt))
}

// agent prefers an Agent that is bound elsewhere to the host's own, because use comes before all else.
func (w *World) agent(member *hub.Member, usage hub.Usage) *plan.Agent {
	agent := cmp.Or(usage.Elsewhere, usage.Agent)
	if agent == nil {
		return nil
	}
	_, labelled := agent.ClaimedBy()
	facts := &plan.Agent{
		Labelled:           labelled,
		InCluster:          agent.InCluster(),
		Elsewhere:          usage.Elsewhere != nil,
		Installed:          agent.Installed(),
		Deleting:           agent.DeletionTimestamp != nil,
		InstallationEnded:  agent.InstallationEnded(),
		Offered:            w.offered(agent),
		Parked:             agent.Parked(),
		Idle:               agent.Idle(),
		Free:               agent.Free(),
		Healthy:            agent.Healthy(),
		Returning:          agent.Returning(),
		Fenced:             agent.Fenced(),
		InstallationFailed: agent.InstallationFailed(),
	}
	if !facts.Healthy {
		facts.Complaint = agent.Complaint()
	}
	if !agent.Bound() {
		facts.Configured, facts.Configurable = w.configured(agent, member)
	}
	if facts.Healthy && !agent.Bound() && !facts.Configurable {
		_, ofDisk := w.installationDisk(agent, member)
		facts.Complaint = cmp.Or(AddressComplaint(agent, member), ofDisk)
	}
	return facts
}

func (w *World) machine(usage hub.Usage) *plan.Machine {
	pair := usage.Machine
	if pair == nil {
		return nil
	}
	if pair.NotGranted != nil {
		failure := problem.Of(pair.NotGranted)
		return &plan.Machine{Name: pair.Key.Name, Unread: plan.Finding{Reason: failure.Reason, Message: failure.Message}}
	}
	inOurNamespace := pair.Machine != nil && pair.Key.Namespace == w.MachineNamespace
	return &plan.Machine{
		Name:      pair.Key.Name,
		CreatedAt: pair.CreatedAt(),
		Deleting:  pair.Deleting(),
		Draining:  pair.Draining(),
		LetGo:     usage.LetGo,
		Rival:     usage.Rival,
		Installed: pair.AgentMachine != nil && pair.AgentMachine.Ready(),
		Own:       inOurNamespace && pair.Machine.Annotations[hub.AnnotationNodePool] == w.nodePoolKey().String(),
	}
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
