package observe

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// withdrawn is what was taken from an Agent. It is kept in an annotation, so that a retained host gets it back.
type withdrawn struct {
	Approval bool              `json:"approval,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
}

func isWithdrawn(agent *hub.Agent) bool {
	_, annotated := agent.Annotations[v1alpha1.AnnotationWithdrawn]
	return annotated
}

// withdrawnFrom reads the annotation. One that someone has damaged gives nothing back.
func withdrawnFrom(agent *hub.Agent) withdrawn {
	var taken withdrawn
	err := json.Unmarshal([]byte(agent.Annotations[v1alpha1.AnnotationWithdrawn]), &taken)
	if err != nil {
		return withdrawn{}
	}
	return taken
}

// AutoApproves reports whether assisted-service approves the InfraEnv's Agents by itself, again and again.
func (w *World) AutoApproves() bool {
	return w.InfraEnv != nil && w.InfraEnv.Spec.AgentApproval.AutoApprove
}

// Withdraw edits an Agent so that no second Machine binds its host. The provider keeps the approval and the labels
// when it unbinds, so their absence lasts. Where the approval would come back by itself, the labels that the
// NodePool selects on go too.
func (w *World) Withdraw(agent *hub.Agent) {
	taken := withdrawnFrom(agent)
	taken.Approval = taken.Approval || agent.Spec.Approved
	agent.Unapprove()
	for _, key := range w.labelsToWithdraw(agent) {
		taken.Labels = labels.Merge(taken.Labels, labels.Set{key: agent.Labels[key]})
		delete(agent.Labels, key)
	}
	// A bool and a map of strings always encode.
	encoded, _ := json.Marshal(taken)
	metav1.SetMetaDataAnnotation(&agent.ObjectMeta, v1alpha1.AnnotationWithdrawn, string(encoded))
}

// labelsToWithdraw are those that the NodePool requires and the Agent has, if only their absence can keep it from Machines.
func (w *World) labelsToWithdraw(agent *hub.Agent) []string {
	if !w.AutoApproves() {
		return nil
	}
	selector, err := w.selector()
	if err != nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	var keys []string
	for _, requirement := range requirements {
		_, has := agent.Labels[requirement.Key()]
		// assisted-service finds an Agent's InfraEnv by its label.
		if has && !requirement.Matches(labels.Set{}) && requirement.Key() != hub.LabelInfraEnv {
			keys = append(keys, requirement.Key())
		}
	}
	return keys
}

// offered reports whether Withdraw would still take something from the Agent that stays away.
func (w *World) offered(agent *hub.Agent) bool {
	if w.AutoApproves() {
		return !isWithdrawn(agent) || (withdrawnFrom(agent).Labels == nil && len(w.labelsToWithdraw(agent)) > 0)
	}
	return agent.Spec.Approved
}

// offerAgain undoes Withdraw, and the parking of an Agent.
func offerAgain(agent *hub.Agent) {
	if agent.Parked() {
		delete(agent.Labels, hub.LabelMachineRef)
	}
	delete(agent.Annotations, v1alpha1.AnnotationWasFree)
	if !isWithdrawn(agent) {
		return
	}
	taken := withdrawnFrom(agent)
	agent.Spec.Approved = agent.Spec.Approved || taken.Approval
	agent.Labels = labels.Merge(taken.Labels, agent.Labels)
	delete(agent.Annotations, v1alpha1.AnnotationWithdrawn)
}
