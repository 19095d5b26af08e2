// Package change judges the changes on the hub: whether one can alter a plan, whose plan, and whether a cache shows
// it yet. A pool is planned only after such a change, so whatever a pass reads must be covered here.
package change

import (
	"fmt"
	"maps"
	"slices"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/status"
)

// Kinds returns an empty object of each kind that a pass reads, on a hub with those kinds of pool.
func Kinds(pools []*hub.Kind) []client.Object {
	kinds := append(Definitions(pools), &hub.Agent{}, &hub.AgentMachine{}, &hub.Machine{})
	for _, kind := range pools {
		kinds = append(kinds, kind.EmptyMember())
	}
	return kinds
}

// Definitions returns an empty object of each kind that says which Agents a pool offers and wants.
func Definitions(pools []*hub.Kind) []client.Object {
	var kinds []client.Object
	for _, kind := range pools {
		kinds = append(kinds, kind.EmptyPool())
	}
	return append(kinds, &hub.InfraEnv{}, &hypershift.NodePool{}, &hypershift.HostedCluster{})
}

// CreationMatters reports whether a new object can alter a plan. A member that a pass has made is part of its plan.
func CreationMatters(object client.Object) bool {
	owner := metav1.GetControllerOf(object)
	return owner == nil || object.GetAnnotations()[v1alpha1.AnnotationPoolUID] != string(owner.UID)
}

// Matters reports whether an update can alter a plan. Both objects are of one kind.
func Matters(before, after client.Object) bool {
	replaced := before.GetUID() != after.GetUID()
	deleted := !before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp())
	if replaced || deleted || before.GetGeneration() != after.GetGeneration() {
		return true
	}
	if pool := hub.AsPool(before); pool != nil {
		return metadataDiffers(before, after) || poolDiffers(pool, pool.Kind.ViewPool(after))
	}
	if member := hub.AsMember(before); member != nil {
		return metadataDiffers(before, after) || memberDiffers(member, member.Kind.ViewMember(after))
	}
	switch before := before.(type) {
	case *hub.Agent:
		return metadataDiffers(before, after) || !hub.Equal(before.Status, after.(*hub.Agent).Status)
	case *hub.AgentMachine:
		return agentMachineDiffers(before, after.(*hub.AgentMachine))
	case *hub.Machine:
		return machineDiffers(before, after.(*hub.Machine))
	case *hub.InfraEnv:
		return !hub.Equal(before.Status, after.(*hub.InfraEnv).Status)
	case *hypershift.NodePool:
		// Under autoscaling the status stands in for spec.replicas.
		return before.Spec.Replicas == nil && before.Status.Replicas != after.(*hypershift.NodePool).Status.Replicas
	}
	return false
}

func metadataDiffers(before, after client.Object) bool {
	return !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!slices.Equal(before.GetFinalizers(), after.GetFinalizers()) ||
		len(before.GetOwnerReferences()) != len(after.GetOwnerReferences())
}

// poolFindings is the part of a pool's status that the watcher, a survey or an ISO refresh writes for a pass to read.
type poolFindings struct {
	survey         v1alpha1.SurveyStatus
	platformReason string

	isoPath, isoURLHash, isoReason string
	isoContents                    v1alpha1.ISOContents
	isoCheckedGeneration           int64
	isoFailures                    int32
	// isoCopies names the stores that have the ISO, and those that fail.
	isoCopies string
}

func poolDiffers(before, after *hub.Pool) bool {
	return findingsOfPool(before) != findingsOfPool(after) || !hub.Equal(before.Status.Networks, after.Status.Networks)
}

func findingsOfPool(pool *hub.Pool) poolFindings {
	iso := &pool.Status.ISO
	found := poolFindings{
		survey:               pool.Status.Survey,
		platformReason:       status.OfPool(pool).Get(pool.Kind.PlatformCondition).Reason,
		isoPath:              iso.Path,
		isoURLHash:           iso.URLHash,
		isoReason:            status.OfPool(pool).Get(v1alpha1.ConditionISOReady).Reason,
		isoContents:          iso.ISOContents,
		isoCheckedGeneration: iso.CheckedGeneration,
	}
	if iso.Failure != nil {
		found.isoFailures = iso.Failure.Count
	}
	for _, file := range iso.History {
		if file.Path == iso.Path && file.State == "" {
			found.isoCopies += " " + file.Datastore
		}
	}
	for _, failure := range iso.DatastoreFailures {
		found.isoCopies += fmt.Sprint(" ", failure.Datastore, "=", failure.RetryAt.Unix())
	}
	return found
}

// memberFindings is the part of a record that a step or the watcher writes for a pass to read. The progress within
// one workflow is left out, because it needs no new plan.
type memberFindings struct {
	provision, trouble, upkeep, approval, release v1alpha1.Finding

	ejectFailures int32
	started       bool
	restored      bool
	// biosUUID is set once the VM is started. It names the VM's Agent.
	biosUUID string
}

func memberDiffers(before, after *hub.Member) bool {
	wiped := before.Status.VM.Phase != "" && after.Status.VM.Phase == ""
	return wiped || findingsOfMember(before) != findingsOfMember(after)
}

func findingsOfMember(member *hub.Member) memberFindings {
	progress := &member.Status.Progress
	record := &member.Status.Record
	found := memberFindings{
		provision:     progress.ProvisionFailure,
		trouble:       progress.Trouble,
		upkeep:        progress.UpkeepFailure,
		release:       progress.Release.Failure,
		approval:      progress.ApprovalFailure,
		ejectFailures: record.EjectFailures,
		started:       record.PoweredOnAt != nil,
		restored:      record.Restored,
	}
	if found.started {
		found.biosUUID = member.Status.VM.BIOSUUID
	}
	return found
}

func agentMachineDiffers(before, after *hub.AgentMachine) bool {
	return before.Paused() != after.Paused() ||
		before.Waiting() != after.Waiting() ||
		before.Ready() != after.Ready() ||
		before.AgentName() != after.AgentName() ||
		before.ProviderError() != after.ProviderError() ||
		before.SeenByProvider() != after.SeenByProvider()
}

func machineDiffers(before, after *hub.Machine) bool {
	return before.Running() != after.Running() ||
		before.Drained() != after.Drained() ||
		hub.Marked(before, v1alpha1.AnnotationDoNotDisrupt) != hub.Marked(after, v1alpha1.AnnotationDoNotDisrupt) ||
		!hub.Equal(before.Status.NodeRef, after.Status.NodeRef)
}
