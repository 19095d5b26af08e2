package story

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

var start = time.Date(2020, 3, 1, 9, 0, 0, 0, time.UTC)

func minute(n int) *metav1.Time { return &metav1.Time{Time: start.Add(time.Duration(n) * time.Minute)} }

// poweredOn is a record whose VM was asked for at the start, and powered on a minute later.
func poweredOn() *hub.Member {
	record := &v1alpha1.VsphereAgent{ObjectMeta: metav1.ObjectMeta{Name: "vm-1", CreationTimestamp: *minute(0)}}
	member := hub.VSphere.ViewMember(record).Copy()
	member.Status.VM.Phase = v1alpha1.PhaseProvisioning
	member.Status.Record = v1alpha1.VMRecord{Server: "vc", ID: "vm-7", ISOPath: "a.iso", PoweredOnAt: minute(1)}
	return member
}

// boundByFirstRelease is a record as the first release left it, with no format and no milestones.
func boundByFirstRelease() *hub.Member {
	record := &v1alpha1.VsphereAgent{ObjectMeta: metav1.ObjectMeta{Name: "vm-1", CreationTimestamp: *minute(0)}}
	record.Status.Record = poweredOn().Status.Record
	record.Status.VM = v1alpha1.VMStatus{
		Phase:              v1alpha1.PhaseBound,
		LastTransitionTime: minute(9),
		AgentRef:           &corev1.ObjectReference{Name: "agent-1"},
		MachineRef:         &corev1.ObjectReference{Name: "machine-1"},
	}
	record.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionAgentApproved, Status: metav1.ConditionTrue, Reason: "Approved", LastTransitionTime: *minute(4)},
	}
	return hub.VSphere.ViewMember(record)
}

// outline gives each entry's type and subject.
func outline(s Story) string {
	var words []string
	for _, entry := range s {
		words = append(words, strings.TrimSuffix(string(entry.Type)+":"+entry.Subject, ":"))
	}
	return strings.Join(words, " ")
}

// finding is what a pass has found.
type finding struct {
	phase                 v1alpha1.Phase
	reason, machine, node string
}

// pass returns the record as a pass would write it.
func pass(seen *hub.Member, found finding) *hub.Member {
	judged := seen.Copy()
	vm := &judged.Status.VM
	vm.Phase = found.phase
	vm.Reason = found.reason
	vm.AgentRef = &corev1.ObjectReference{Name: "agent-1"}
	vm.MachineRef = nil
	usage := hub.Usage{Agent: &hub.Agent{ObjectMeta: metav1.ObjectMeta{Name: "agent-1", CreationTimestamp: *minute(3)}}}
	if found.machine != "" {
		vm.MachineRef = &corev1.ObjectReference{Name: found.machine}
		usage.Machine = &hub.Pair{Machine: &hub.Machine{}}
	}
	if found.node != "" {
		usage.Machine.Machine.Status.NodeRef = &corev1.LocalObjectReference{Name: found.node}
	}
	Follow(seen, judged, usage)
	return judged
}

func TestARecordOfTheFirstReleaseImpliesItsStory(t *testing.T) {
	told := Of(boundByFirstRelease())

	assert.Equal(t, "Requested Created PoweredOn AgentRegistered:agent-1 AgentApproved Usable Bound:machine-1", outline(told))
	assert.Zero(t, told.Last(v1alpha1.MilestoneCreated).At)
	assert.Zero(t, told.Last(v1alpha1.MilestoneUsable).After)
	assert.Equal(t, 3*time.Minute, told.Last(v1alpha1.MilestoneAgentApproved).After)
	assert.Equal(t, minute(9).Time, told.Last(v1alpha1.MilestoneBound).At)
	assert.Equal(t, 5*time.Minute, told.Last(v1alpha1.MilestoneBound).After)
}

func TestAnImpliedStoryOutlastsItsPhaseAndGainsNoFalseTimes(t *testing.T) {
	member := pass(boundByFirstRelease(), finding{phase: v1alpha1.PhaseBound, machine: "machine-1", node: "node-1"})
	member = pass(member, finding{phase: v1alpha1.PhaseReleased, reason: "MachineDeleted"})

	told := Of(member)
	assert.Equal(t, "Requested Created PoweredOn AgentRegistered:agent-1 AgentApproved Usable Bound:machine-1 Joined:node-1 Released:MachineDeleted", outline(told))
	assert.Equal(t, minute(9).Time, told.Last(v1alpha1.MilestoneBound).At)
	assert.Zero(t, told.Last(v1alpha1.MilestoneUsable).At)
	assert.Zero(t, told.Last(v1alpha1.MilestoneJoined).At)
}

func TestAFailureAndItsRecoveryStandWhereTheyHappened(t *testing.T) {
	member := poweredOn()
	member.Status.Milestones = []v1alpha1.Milestone{
		{Type: v1alpha1.MilestoneCreated, At: minute(0)},
		{Type: v1alpha1.MilestoneFailed, At: minute(31)},
		{Type: v1alpha1.MilestoneRecovered, At: minute(35)},
		{Type: v1alpha1.MilestoneAgentApproved, At: minute(36)},
		{Type: v1alpha1.MilestoneAgentRegistered, At: minute(34)},
		{Type: v1alpha1.MilestoneUsable, At: minute(37)},
	}

	told := Of(member)

	assert.Equal(t, "Requested Created PoweredOn Failed AgentRegistered Recovered AgentApproved Usable", outline(told))
	assert.Equal(t, 30*time.Minute, told.Last(v1alpha1.MilestoneFailed).After)
}

func TestFollowARetainedVMThroughTwoMachines(t *testing.T) {
	member := poweredOn()
	for _, found := range []finding{
		{phase: v1alpha1.PhaseAvailable},
		{phase: v1alpha1.PhaseBound, machine: "machine-1"},
		{phase: v1alpha1.PhaseBound, machine: "machine-1", node: "node-1"},
		{phase: v1alpha1.PhaseReleased, reason: "MachineDeleting", machine: "machine-1", node: "node-1"},
		{phase: v1alpha1.PhaseAvailable},
		{phase: v1alpha1.PhaseBound, machine: "machine-2"},
		{phase: v1alpha1.PhaseBound, machine: "machine-2", node: "node-2"},
	} {
		member = pass(member, found)
		assert.Equal(t, member.Status.Milestones, pass(member, found).Status.Milestones, "a pass that finds nothing new notes nothing")
	}

	told := Of(member)
	assert.Equal(t, "Requested Created PoweredOn AgentRegistered:agent-1 Usable Bound:machine-1 Joined:node-1 "+
		"Released:MachineDeleting Recovered Bound:machine-2 Joined:node-2", outline(told))
	assert.WithinDuration(t, time.Now(), told.Last(v1alpha1.MilestoneJoined).At, time.Minute)
}

func TestALongStoryKeepsItsStartAndItsEnd(t *testing.T) {
	member := poweredOn()
	for i := range 100 {
		Note(member, v1alpha1.MilestoneStopped, fmt.Sprint(i), strings.Repeat("x", 5000))
	}

	kept := member.Status.Milestones
	require.Len(t, kept, maxMilestones)
	assert.Equal(t, "0", kept[0].Subject)
	assert.Equal(t, fmt.Sprint(keptMilestones-1), kept[keptMilestones-1].Subject)
	assert.Equal(t, "99", kept[maxMilestones-1].Subject)
	assert.LessOrEqual(t, len(kept[0].Note), maxNoteLength+len("…"))
}

func TestALongStoryKeepsTheMachineThatTheVMServes(t *testing.T) {
	member := poweredOn()
	for range keptMilestones {
		Note(member, v1alpha1.MilestoneStopped, "", "")
	}
	member = pass(member, finding{phase: v1alpha1.PhaseBound, machine: "machine-1", node: "node-1"})
	for range maxMilestones {
		Note(member, v1alpha1.MilestoneStopped, "", "")
	}

	told := Of(member)
	assert.Equal(t, "machine-1", told.Last(v1alpha1.MilestoneBound).Subject)
	assert.Equal(t, "node-1", told.Last(v1alpha1.MilestoneJoined).Subject)
}

func TestAFirstStepIsNotedOnce(t *testing.T) {
	member := poweredOn()

	NoteCreation(member, "host-1")
	NoteCreation(member, "host-2")

	require.Len(t, member.Status.Milestones, 1)
	assert.Contains(t, member.Status.Milestones[0].Note, "host-1")
}

func TestFailureIsWhatKeptAVMFromEverBeingUsable(t *testing.T) {
	late := finding{phase: v1alpha1.PhaseOrphaned, reason: "AgentTimeout"}
	usable := finding{phase: v1alpha1.PhaseAvailable}
	surplus := finding{phase: v1alpha1.PhaseReleased, reason: "Surplus"}
	for name, c := range map[string]struct {
		passes []finding
		want   string
	}{
		"on its way":            {},
		"no longer needed":      {passes: []finding{surplus}},
		"a deadline":            {passes: []finding{late}, want: "AgentTimeout"},
		"released after that":   {passes: []finding{late, surplus}, want: "AgentTimeout"},
		"taken up again":        {passes: []finding{late, {phase: v1alpha1.PhaseProvisioning}, surplus}},
		"usable after all":      {passes: []finding{late, usable}},
		"failed once it served": {passes: []finding{usable, late}},
	} {
		member := poweredOn()
		for _, found := range c.passes {
			member = pass(member, found)
		}
		assert.Equal(t, c.want, Failure(member).Reason, name)
	}

	member := poweredOn()
	member.Status.Progress.ProvisionFailure = v1alpha1.Finding{Reason: "InsufficientCapacity", Message: "free some"}
	assert.Equal(t, member.Status.Progress.ProvisionFailure, Failure(member))
}

func TestOnlyAVMThatWasMadeAndNotDestroyedIsRetained(t *testing.T) {
	assert.True(t, Retained(poweredOn()))

	neverMade := poweredOn()
	neverMade.Status.Record = v1alpha1.VMRecord{}
	assert.False(t, Retained(neverMade))

	destroyed := poweredOn()
	destroyed.Status.Progress.Release.Stage = v1alpha1.ReleaseDestroyed
	assert.False(t, Retained(destroyed))
}
