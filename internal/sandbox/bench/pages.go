package bench

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
)

// pagePoll is long, because asking Temporal takes CPU from what is measured.
const pagePoll = 500 * time.Millisecond

// awaitPages waits until every VM of the world has a running page that was told that the VM has joined.
// It returns when the last one was told, by Temporal's record, so the polling adds nothing to that time.
func (w *world) awaitPages(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ids, err := w.pageIDs(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if err := w.awaitPageCount(ctx, len(ids)); err != nil {
		return time.Time{}, err
	}
	var last time.Time
	for _, id := range ids {
		joined, err := w.awaitJoined(ctx, id)
		if err != nil {
			return time.Time{}, fmt.Errorf("wait until the page %s says Joined: %w", id, err)
		}
		if joined.After(last) {
			last = joined
		}
	}
	return last, nil
}

func (w *world) pageIDs(ctx context.Context) ([]string, error) {
	records := &metav1.PartialObjectMetadataList{}
	records.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VsphereAgentList"))
	if err := w.hub.Client.List(ctx, records); err != nil {
		return nil, err
	}
	var ids []string
	for _, record := range records.Items {
		ids = append(ids, fmt.Sprintf("pool/%s/%s/%s/life", record.Namespace, sandbox.PoolName, record.Name))
	}
	return ids, nil
}

func (w *world) awaitPageCount(ctx context.Context, wanted int) error {
	request := &workflowservice.CountWorkflowExecutionsRequest{Query: "WorkflowType = 'VMLife' AND ExecutionStatus = 'Running'"}
	for {
		running, err := w.hub.Temporal.Client.CountWorkflow(ctx, request)
		if err != nil {
			return fmt.Errorf("count the pages: %w", err)
		}
		if running.Count >= int64(wanted) {
			return nil
		}
		if err := pause(ctx, pagePoll); err != nil {
			return fmt.Errorf("only %d of %d VMs have a running page: %w", running.Count, wanted, err)
		}
	}
}

func (w *world) awaitJoined(ctx context.Context, id string) (time.Time, error) {
	for {
		past, err := w.hub.Temporal.History(ctx, id, "")
		if err != nil {
			return time.Time{}, err
		}
		for _, event := range past.Events {
			if saysJoined(event) {
				return event.EventTime.AsTime(), nil
			}
		}
		if err := pause(ctx, pagePoll); err != nil {
			return time.Time{}, err
		}
	}
}

func saysJoined(event *history.HistoryEvent) bool {
	for _, payload := range event.GetWorkflowExecutionSignaledEventAttributes().GetInput().GetPayloads() {
		if bytes.Contains(payload.Data, []byte("Joined")) {
			return true
		}
	}
	return false
}
