package features

import (
	"fmt"
	"html"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func (w world) pageID(vm string) string { return w.poolID() + "/" + vm + "/life" }

// detailsSay waits until a workflow's current details have all the texts, apart from Markdown's escapes.
func (w world) detailsSay(id string, texts ...string) {
	w.T.Helper()
	w.Eventually(func() error {
		answer, err := w.Hub.Temporal.Client.QueryWorkflow(w.T.Context(), id, "", "__temporal_workflow_metadata")
		if err != nil {
			return err
		}
		var page sdk.WorkflowMetadata
		w.Must(answer.Get(&page))
		shown := html.UnescapeString(strings.ReplaceAll(page.GetCurrentDetails(), `\`, ""))
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("the details of %s lack %q: %s", id, text, shown)
			}
		}
		return nil
	})
}

// notes returns the summaries of the markers in a workflow's history, one on each line.
func (w world) notes(id string) string {
	w.T.Helper()
	history, err := w.Hub.Temporal.History(w.T.Context(), id, "")
	w.Must(err)
	var notes strings.Builder
	for _, event := range history.Events {
		if event.GetEventType() == enums.EVENT_TYPE_MARKER_RECORDED && event.GetUserMetadata() != nil {
			notes.WriteString(w.text(event.GetUserMetadata().GetSummary()) + "\n")
		}
	}
	return notes.String()
}

// checkPage reads the page of a VM that was a node and is gone.
func (w world) checkPage(vm string) {
	w.completed(w.pageID(vm))
	told := []string{
		"because a Machine is waiting", "on the host", "booted the ISO", "registered the Agent", "approved the Agent",
		"took the Agent", "joined its cluster", "given up: its Machine", "destroyed the VM",
	}
	notes := w.notes(w.pageID(vm))
	for _, text := range told {
		assert.Contains(w.T, notes, text)
	}
	w.detailsSay(w.pageID(vm), append(told, "%2Fprovision)", "%2Frelease)")...)
}

func (w world) failedWorkflows() []string {
	query := fmt.Sprintf(`ExecutionStatus = "Failed" AND TaskQueue = %q`, w.Namespace)
	list, err := w.Hub.Temporal.Client.ListWorkflow(w.T.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	w.Must(err)
	var ids []string
	for _, execution := range list.GetExecutions() {
		ids = append(ids, execution.GetExecution().GetWorkflowId())
	}
	return ids
}

func TestFailedListsWhatWentWrongAndNotWhatWasNoLongerNeeded(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	w.Apply(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	surplus := w.waitingVM("")
	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 0 })
	w.completed(w.poolID() + "/" + surplus + "/approve")
	w.completed(w.pageID(surplus))
	assert.Empty(t, w.failedWorkflows())

	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	late := w.waitingVM(surplus)
	w.Edit(func(p *pool) {
		p.Spec.Scaling.Spares = 0
		p.Spec.Agent.DiscoveryTimeout = "1s"
	})
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.ElementsMatch(t, []string{w.poolID() + "/" + late + "/approve", w.pageID(late)}, w.failedWorkflows())
	}, rig.Patience, rig.Patience/600)
	err := w.Hub.Temporal.Client.GetWorkflow(t.Context(), w.pageID(late), "").Get(t.Context(), nil)
	assert.ErrorContains(t, err, "no Agent registered")
}

// waitingVM returns the pool's one VM, other than an earlier one, once it has a page that shows it running.
func (w world) waitingVM(earlier string) (name string) {
	w.T.Helper()
	w.Until("there is a new VM", func() bool {
		for _, member := range w.Members() {
			name = member.Name
		}
		return name != "" && name != earlier
	})
	w.detailsSay(w.pageID(name), "booted the ISO")
	return name
}

func TestALostPageIsRebuiltAndAForgottenOneEnds(t *testing.T) {
	w := world{rig.New(t, sandbox.ClusterOptions{})}
	w.Start()
	w.Apply(nil)
	w.ScaleTo(1)
	page := w.pageID(w.onlyVM().Name)
	w.detailsSay(page, "joined its cluster")

	w.Must(w.Hub.Temporal.Client.TerminateWorkflow(t.Context(), page, "", "test"))
	w.Until("the page runs again", func() bool {
		described, err := w.Hub.Temporal.Describe(t.Context(), page, "")
		return err == nil && described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	})
	w.detailsSay(page, "because a Machine is waiting", "joined its cluster")

	// The release goes on to its end without the starter, once it has begun to stop the VM.
	w.VCenter.SetDelays(vcenter.Delays{Destroy: 2 * time.Second})
	w.scale(0)
	w.Until("the VM is stopped", func() bool { return w.VCenter.Count(vcenter.PowerOff) == 1 })
	w.Starter.Kill()
	w.Settle(0, 0)
	w.Must(w.Starter.Start(t.Context()))
	w.completed(page)
	w.detailsSay(page, "is Gone", "while no starter ran")
}
