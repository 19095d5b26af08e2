package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/workflows"
)

// overview is what `status` shows. Its rows are comparable, so that a watch can tell which have changed.
type overview struct {
	Pools []poolRow `json:"pools"`
	VMs   []vmRow   `json:"vms"`
}

type poolRow struct {
	Namespace  string                 `json:"namespace"`
	Name       string                 `json:"name"`
	Ready      metav1.ConditionStatus `json:"ready"`
	Reason     string                 `json:"reason"`
	Message    string                 `json:"message"`
	Machines   int32                  `json:"machines"`
	Waiting    int32                  `json:"waiting"`
	VMs        int                    `json:"vms"`
	WorkflowID string                 `json:"workflowID"`
	Link       string                 `json:"link,omitempty"`
}

type vmRow struct {
	Namespace  string         `json:"namespace"`
	Pool       string         `json:"pool"`
	Name       string         `json:"name"`
	Phase      v1alpha1.Phase `json:"phase"`
	CreatedAt  time.Time      `json:"createdAt"`
	Agent      string         `json:"agent,omitempty"`
	Machine    string         `json:"machine,omitempty"`
	Step       string         `json:"step,omitempty"`
	LastError  string         `json:"lastError,omitempty"`
	WorkflowID string         `json:"workflowID"`
	Link       string         `json:"link,omitempty"`
}

// webUI locates workflows in Temporal's Web UI.
type webUI struct{ address, namespace string }

func (ui webUI) link(workflowID string) string {
	if ui.address == "" {
		return ""
	}
	return strings.TrimRight(ui.address, "/") + "/namespaces/" + url.PathEscape(ui.namespace) + "/workflows/" + url.PathEscape(workflowID)
}

func describePool(pool *v1alpha1.VsphereAgentPool, ui webUI) poolRow {
	ready := status.OfPool(hub.VSphere.ViewPool(pool)).Get(v1alpha1.ConditionReady)
	paused := status.OfPool(hub.VSphere.ViewPool(pool)).Get(v1alpha1.ConditionPaused)
	switch {
	case ready.Status == "" || (ready.Status == metav1.ConditionTrue && ready.ObservedGeneration != pool.Generation):
		ready = metav1.Condition{Status: metav1.ConditionUnknown, Reason: "NotObserved", Message: "if this lasts, check that Poolforge is running"}
	case paused.Status == metav1.ConditionTrue && ready.Status == metav1.ConditionTrue:
		ready.Reason, ready.Message = paused.Reason, paused.Message
	}
	id := workflows.PoolID(activities.PoolRef{Namespace: pool.Namespace, Name: pool.Name})
	return poolRow{
		Namespace: pool.Namespace, Name: pool.Name, Ready: ready.Status, Reason: ready.Reason, Message: ready.Message,
		Machines: pool.Status.AgentMachines, Waiting: pool.Status.WaitingAgentMachines, VMs: len(pool.Status.OwnedVMs), WorkflowID: id, Link: ui.link(id),
	}
}

func describeVM(va *v1alpha1.VsphereAgent, ui webUI) vmRow {
	vm := &va.Status.VM
	r := vmRow{
		Namespace: va.Namespace, Pool: va.Spec.PoolRef.Name, Name: va.Name, Phase: cmp.Or(vm.Phase, v1alpha1.PhaseProvisioning),
		CreatedAt: va.CreationTimestamp.UTC(),
	}
	if vm.AgentRef != nil {
		r.Agent = vm.AgentRef.Name
	}
	if vm.MachineRef != nil {
		r.Machine = vm.MachineRef.Name
	}
	if failure, failed := status.VMFailure(hub.VSphere.ViewMember(va)); failed {
		r.LastError = failure.Reason + ": " + failure.Message
	} else if usable := status.OfVM(hub.VSphere.ViewMember(va)).Get(v1alpha1.ConditionAgentUsable); usable.Reason == "AgentNotReady" {
		// No failure yet, but this is where the installer's complaints about a host appear.
		r.LastError = usable.Reason + ": " + usable.Message
	}
	pool := activities.PoolRef{Namespace: va.Namespace, Name: r.Pool}
	r.WorkflowID = workflows.PoolID(pool)
	if kind, doing := currentStep(va); kind != "" {
		r.Step, r.WorkflowID = kind+"/"+cmp.Or(doing, "Queued"), workflows.VMID(pool, va.Name, kind)
	}
	r.Link = ui.link(r.WorkflowID)
	return r
}

// currentStep names the child workflow that has the VM, if any, and what it is doing.
func currentStep(va *v1alpha1.VsphereAgent) (kind, doing string) {
	conditions, vm := status.OfVM(hub.VSphere.ViewMember(va)), &va.Status.VM
	releasing, provisioned := conditions.Get(v1alpha1.ConditionReleasing), conditions.Get(v1alpha1.ConditionProvisioned)
	switch {
	case releasing.Status != "":
		return workflows.KindRelease, releasing.Reason
	case vm.Phase != "" && vm.Phase != v1alpha1.PhaseProvisioning:
		return "", ""
	case provisioned.Status != metav1.ConditionTrue:
		return workflows.KindProvision, provisioned.Reason
	}
	return workflows.KindApprove, vm.Reason
}

// draw leaves out the namespace unless there can be several, and the links unless there are any.
func (o overview) draw(table io.Writer, namespaces, links bool) {
	line := func(namespace, link string, cells ...string) {
		if namespaces {
			cells = append([]string{namespace}, cells...)
		}
		if links { // before the message, whose length has no bound
			last := len(cells) - 1
			cells = append(cells[:last:last], link, cells[last])
		}
		row(table, cells...)
	}
	if len(o.Pools) > 0 {
		line("NAMESPACE", "WEB UI", "POOL", "READY", "MACHINES", "WAITING", "VMS", "REASON", "MESSAGE")
	}
	for _, p := range o.Pools {
		line(p.Namespace, p.Link, p.Name, string(p.Ready), fmt.Sprint(p.Machines), fmt.Sprint(p.Waiting), strconv.Itoa(p.VMs), p.Reason, p.Message)
	}
	if len(o.VMs) == 0 {
		return
	}
	if len(o.Pools) > 0 {
		row(table)
	}
	line("NAMESPACE", "WEB UI", "VM", "POOL", "PHASE", "AGE", "AGENT", "MACHINE", "STEP", "LAST ERROR")
	for _, vm := range o.VMs {
		line(vm.Namespace, vm.Link, vm.Name, vm.Pool, string(vm.Phase), duration.HumanDuration(time.Since(vm.CreatedAt)),
			vm.Agent, vm.Machine, vm.Step, vm.LastError)
	}
}

// gone stands in a watch for the phase or the reason of something that no longer exists.
const gone = "Gone"

// since returns the rows that differ from an earlier overview's.
func (o overview) since(earlier overview) overview {
	return overview{
		Pools: changed(earlier.Pools, o.Pools, func(p poolRow) poolRow {
			return poolRow{Namespace: p.Namespace, Name: p.Name, Ready: metav1.ConditionFalse, Reason: gone}
		}),
		VMs: changed(earlier.VMs, o.VMs, func(vm vmRow) vmRow {
			return vmRow{Namespace: vm.Namespace, Pool: vm.Pool, Name: vm.Name, CreatedAt: vm.CreatedAt, Phase: gone}
		}),
	}
}

// changed identifies a row by its tombstone, which is also what it shows for one that has vanished.
func changed[T comparable](before, after []T, tombstone func(T) T) []T {
	left := map[T]T{}
	for _, r := range before {
		left[tombstone(r)] = r
	}
	var rows []T
	for _, r := range after {
		if left[tombstone(r)] != r {
			rows = append(rows, r)
		}
		delete(left, tombstone(r))
	}
	for _, r := range before {
		if _, vanished := left[tombstone(r)]; vanished {
			rows = append(rows, tombstone(r))
		}
	}
	return rows
}
