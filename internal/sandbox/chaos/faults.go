package chaos

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// errNoTarget says that there was nothing to aim at, so the fault does not count.
var errNoTarget = errors.New("nothing to aim at")

func (r *run) killProcess(ctx context.Context) error {
	return r.products[r.aim.IntN(len(r.products))].Restart(ctx)
}

func (r *run) cutOffVCenter(context.Context) error { return r.briefly(r.VCenter.SetAway) }

func (r *run) cutOffAPIServer(context.Context) error {
	return r.briefly(func(away bool) { r.eachAPI(func(p *apiproxy.Proxy) { p.SetAway(away) }) })
}

func (r *run) expireSessions(ctx context.Context) error {
	return errors.Join(r.VCenter.ExpireSOAPSessions(ctx), r.VCenter.ExpireRESTSessions(ctx))
}

func (r *run) restartTemporal(ctx context.Context) error {
	r.Hub.Temporal.Stop()
	return r.Hub.Temporal.Start(ctx)
}

func (r *run) restartTemporalEmpty(ctx context.Context) error {
	return r.Hub.Temporal.RestartEmpty(ctx)
}

func (r *run) terminateWorkflow(ctx context.Context) error {
	return r.onWorkflow(ctx, func(w *common.WorkflowExecution) error {
		return r.Hub.Temporal.Client.TerminateWorkflow(ctx, w.WorkflowId, "", "chaos")
	})
}

func (r *run) cancelWorkflow(ctx context.Context) error {
	return r.onWorkflow(ctx, func(w *common.WorkflowExecution) error {
		return r.Hub.Temporal.Client.CancelWorkflow(ctx, w.WorkflowId, "")
	})
}

func (r *run) deleteAnAgent(ctx context.Context) error {
	agent, err := pick(r, r.Agents())
	if err != nil {
		return err
	}
	return r.deleteAgent(ctx, agent)
}

func (r *run) deleteAgent(ctx context.Context, agent *actors.Agent) error {
	return client.IgnoreNotFound(r.Hub.Client.Delete(ctx, actors.AgentKind.Object(agent.Namespace, agent.Name)))
}

func (r *run) deleteARecord(ctx context.Context) error {
	members, err := r.VsphereAgents(ctx)
	if err != nil {
		return err
	}
	member, err := pick(r, members)
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Hub.Client.Delete(ctx, &member))
}

func (r *run) deleteAMachine(ctx context.Context) error {
	machine, err := pick(r, slices.DeleteFunc(r.Machines(), (*actors.Machine).Deleting))
	if err != nil {
		return err
	}
	return r.deleteMachine(ctx, machine.Name)
}

func (r *run) hideSecret(ctx context.Context) error {
	err := r.Hub.Client.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: sandbox.SecretName}})
	r.linger()
	return errors.Join(err, r.WriteSecret(ctx))
}

func (r *run) offerBrokenISO(ctx context.Context) error {
	broken := []images.Fault{images.HTMLPage, images.Empty, images.Truncated, images.Oversized, images.Unavailable}
	r.Image.SetFault(broken[r.aim.IntN(len(broken))])
	defer r.Image.SetFault(images.Healthy)
	err := r.RotateISO(ctx)
	r.secrets = append(r.secrets, r.Image.Token())
	r.linger()
	return err
}

func (r *run) removeISO(context.Context) error {
	files, err := r.VCenter.Files(isoDirectory)
	if err != nil {
		return err
	}
	file, err := pick(r, files)
	if err != nil {
		return err
	}
	if r.VCenter.RemoveFile(file) != nil {
		return errNoTarget
	}
	return nil
}

func (r *run) fillDomain(ctx context.Context) error {
	moments := []vcenter.CapacityFault{vcenter.FullAtCreate, vcenter.FullAtPowerOn}
	err := r.VCenter.SetCapacityFault(ctx, vcenter.ResourcePoolB, moments[r.aim.IntN(len(moments))])
	r.linger()
	return errors.Join(err, r.VCenter.SetCapacityFault(ctx, vcenter.ResourcePoolB, vcenter.HasCapacity))
}

func (r *run) stallHosts(context.Context) error {
	return r.briefly(func(stalled bool) {
		r.Tune(func(b *actors.Behavior) {
			b.NeverRegister = stalled
			b.HoldDrain = stalled
		})
	})
}

func pick[T any](r *run, from []T) (none T, err error) {
	if len(from) == 0 {
		return none, errNoTarget
	}
	return from[r.aim.IntN(len(from))], nil
}

func (r *run) linger() { time.Sleep(time.Duration(1000+r.aim.IntN(2000)) * time.Millisecond) }

func (r *run) briefly(set func(on bool)) error {
	set(true)
	r.linger()
	set(false)
	return nil
}

func (r *run) eachAPI(do func(*apiproxy.Proxy)) {
	for _, p := range r.products {
		do(p.API)
	}
}

func (r *run) breakLists(context.Context) error {
	resources := []string{"agents", "agentmachines", "machines", "vsphereagents"}
	resource, how := resources[r.aim.IntN(len(resources))], []apiproxy.ListFault{apiproxy.ListsFail, apiproxy.ListsEmpty}[r.aim.IntN(2)]
	r.eachAPI(func(p *apiproxy.Proxy) { p.SetListFault(resource, how) })
	r.linger()
	r.eachAPI(func(p *apiproxy.Proxy) { p.SetListFault(resource, apiproxy.ListsWork) })
	return nil
}

// loseReply drops the reply to one of the next few writes, and may kill the processes at that instant.
func (r *run) loseReply(ctx context.Context, inVCenter, kill bool) error {
	var mu sync.Mutex
	countdown, struck := 1+r.aim.IntN(4), make(chan struct{})
	hook := func(description string) bool {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(description, " events ") {
			return false
		}
		if countdown--; countdown != 0 {
			return false
		}
		for _, p := range r.products {
			if kill {
				p.Kill()
			}
		}
		close(struck)
		return true
	}
	if inVCenter {
		r.VCenter.AfterWrite(hook)
		defer r.VCenter.AfterWrite(nil)
	} else {
		r.eachAPI(func(p *apiproxy.Proxy) { p.AfterWrite(hook) })
		defer r.eachAPI(func(p *apiproxy.Proxy) { p.AfterWrite(nil) })
	}
	select {
	case <-struck:
	case <-time.After(3 * time.Second):
	}
	mu.Lock()
	defer mu.Unlock()
	if countdown > 0 {
		countdown = -1
		return errNoTarget
	}
	return errors.Join(r.products[0].Start(ctx), r.products[1].Start(ctx))
}

func (r *run) onWorkflow(ctx context.Context, do func(*common.WorkflowExecution) error) error {
	open, err := r.Hub.Temporal.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'"})
	if err != nil {
		return errNoTarget // the client is still reconnecting
	}
	target, err := pick(r, open.Executions)
	if err != nil {
		return err
	}
	err = do(target.Execution)
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return errNoTarget
	}
	return err
}

func (r *run) resetWorkflow(ctx context.Context) error {
	temporal := r.Hub.Temporal.Client
	return r.onWorkflow(ctx, func(w *common.WorkflowExecution) error {
		var points []int64
		for events := temporal.GetWorkflowHistory(ctx, w.WorkflowId, w.RunId, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				return err
			}
			if event.EventType == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				points = append(points, event.EventId)
			}
		}
		point, err := pick(r, points)
		if err != nil {
			return err
		}
		if _, err = temporal.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: "default", WorkflowExecution: w, WorkflowTaskFinishEventId: point, Reason: "chaos",
		}); err != nil {
			return errNoTarget // the server refuses some points
		}
		return nil
	})
}

func (r *run) deleteMachine(ctx context.Context, name string) error {
	return client.IgnoreNotFound(r.Hub.Client.Delete(ctx, r.Hub.MachineKind.Object(r.ControlPlaneNamespace, name)))
}

func (r *run) spoilSpec(ctx context.Context) error {
	spoilers := []func(*v1alpha1.VsphereAgentPool){
		func(p *v1alpha1.VsphereAgentPool) { p.Spec.Agent.Labels = map[string]string{"typo": "yes"} },
		func(p *v1alpha1.VsphereAgentPool) { p.Spec.VSphere.Datacenter = "nowhere" },
		func(p *v1alpha1.VsphereAgentPool) { p.Spec.VSphere.Folder = "another" },
		func(p *v1alpha1.VsphereAgentPool) { p.Spec.ManagementPolicy = v1alpha1.ObserveOnly },
		func(p *v1alpha1.VsphereAgentPool) {
			p.Annotations = map[string]string{v1alpha1.AnnotationPaused: "true"}
		},
	}
	// Under ObserveOnly a deleted VsphereAgent leaves its VM behind, as documented, which would look like a leak.
	members, err := r.VsphereAgents(ctx)
	if slices.ContainsFunc(members, func(va v1alpha1.VsphereAgent) bool { return va.DeletionTimestamp != nil }) {
		spoilers = slices.Delete(spoilers, 3, 4)
	}
	err = errors.Join(err, r.EditPool(ctx, spoilers[r.aim.IntN(len(spoilers))]))
	r.linger()
	return errors.Join(err, r.EditPool(ctx, func(p *v1alpha1.VsphereAgentPool) { p.Annotations = nil }), r.restoreSpec(ctx))
}

// recreatePool removes the finalizer as an impatient person would, so that the new pool inherits the VMs.
func (r *run) recreatePool(ctx context.Context) error {
	old, err := r.Pool(ctx)
	if err != nil {
		return err
	}
	if err := r.Hub.Client.Delete(ctx, old); err != nil {
		return err
	}
	r.linger()
	latest, err := r.Pool(ctx)
	if err == nil {
		r.forsaken = append(r.forsaken, isoFiles(latest)...)
	}
	if err := client.IgnoreNotFound(r.Hub.Patch(ctx, old, `{"metadata":{"finalizers":null}}`)); err != nil {
		return err
	}
	r.forsaken = append(r.forsaken, isoFiles(old)...)
	pool := r.NewPool()
	r.spec.DeepCopyInto(&pool.Spec)
	return r.Hub.Client.Create(ctx, pool)
}
