package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
)

type releaser struct {
	hubAccess
	wait   waitFlags
	output format
}

type releaseResult struct {
	Name string `json:"name"`
	Done bool   `json:"done"`
	// VMKept says that the pool's policy leaves the VM in vSphere.
	VMKept bool `json:"vmKept"`
}

func releaseCommand() *cobra.Command {
	r := &releaser{}
	cmd := &cobra.Command{
		Use:               "release VM",
		Short:             "Remove a VM that no Machine uses",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: r.completeName(vmKind),
		RunE:              r.run,
	}
	r.bind(cmd)
	r.wait.bind(cmd)
	r.output.bind(cmd)
	return cmd
}

func (r *releaser) run(cmd *cobra.Command, args []string) error {
	if err := r.connect(); err != nil {
		return err
	}
	ctx := cmd.Context()
	record, err := r.find(ctx, withoutKind(args[0]))
	if err != nil {
		return err
	}
	world, err := r.world(ctx, record.Spec.PoolRef.Name)
	if err != nil {
		return fmt.Errorf("reading the pool of %s: %w", record.Name, err)
	}
	if err := checkMayAct(world); err != nil {
		return fmt.Errorf("%s was not released: %w", record.Name, err)
	}
	// This only gives an early answer. The worker checks again, behind a fence, before it destroys anything.
	if err := refuseInUse(ctx, r.client, world, hub.VSphere.ViewMember(record)); err != nil {
		return err
	}
	err = r.client.Delete(ctx, record, client.Preconditions{UID: &record.UID})
	if client.IgnoreNotFound(err) != nil {
		return hubError(err)
	}
	result := releaseResult{Name: record.Name, Done: r.wait.enabled, VMKept: world.Limits(time.Now()).KeepsVMs()}
	summary := record.Name + " is being released"
	if r.wait.enabled {
		if err := r.wait.until(ctx, func() (string, error) { return r.pending(ctx, record) }); err != nil {
			return err
		}
		summary = record.Name + " is released"
	}
	if result.VMKept {
		summary += "; the pool's cleanupPolicy leaves its VM in vSphere"
	}
	return r.output.print(cmd.OutOrStdout(), result, func(table io.Writer) { row(table, summary) })
}

// find takes the name of a VsphereAgent, else that of its VM.
func (r *releaser) find(ctx context.Context, name string) (*v1alpha1.VsphereAgent, error) {
	var list v1alpha1.VsphereAgentList
	if err := r.client.List(ctx, &list, r.scope()); err != nil {
		return nil, hubError(err)
	}
	var byVMName []*v1alpha1.VsphereAgent
	for i := range list.Items {
		record := &list.Items[i]
		if record.Name == name {
			return record, nil
		}
		if hub.VSphere.ViewMember(record).VMName() == name {
			byVMName = append(byVMName, record)
		}
	}
	switch len(byVMName) {
	case 0:
		return nil, exitf(exitNotFound, "there is no VM %s in the namespace %s; `poolforge status -A` lists them", name, r.namespace)
	case 1:
		return byVMName[0], nil
	}
	return nil, exitf(exitUsage, "several VMs are called %s; give the name of the VsphereAgent", name)
}

// refuseInUse asks the planner's rule whether the VM is in use. No other hold is a reason to refuse the request.
func refuseInUse(ctx context.Context, live client.Client, world *observe.World, member *hub.Member) error {
	clients := hub.Clients{Live: live}
	usage, err := clients.LiveUsage(ctx, world.Host(member))
	if err != nil {
		return hubError(fmt.Errorf("cannot tell whether %s is in use: %w", member.Name, err))
	}
	vm := world.VM(member, usage)
	if plan.Holds(plan.Policy{}, &vm).Any(plan.HoldInUse) {
		return explainUse(member, usage)
	}
	return nil
}

// explainUse says what has a VM that is in use, and how to free it.
func explainUse(member *hub.Member, usage hub.Usage) error {
	agent := cmp.Or(usage.Elsewhere, usage.Agent)
	switch {
	case usage.Machine != nil:
		return fmt.Errorf("%s is in use by the Machine %s; scale the NodePool down or delete that Machine, and the VM follows", member.Name, usage.Machine.Key)
	case agent != nil && agent.Bound():
		return fmt.Errorf("%s is in use: its Agent %s is bound; unbind that first", member.Name, client.ObjectKeyFromObject(agent))
	}
	return fmt.Errorf("%s may be in use: its host was last seen in a cluster; if it is in none now, annotate the %s with %s=true first",
		member.Name, member.Kind.Member, v1alpha1.AnnotationNotInUse)
}

// pending says what the release of a deleted record still waits for. It returns nothing once the record is gone.
func (r *releaser) pending(ctx context.Context, deleted *v1alpha1.VsphereAgent) (string, error) {
	record, err := hub.Get[v1alpha1.VsphereAgent](ctx, r.client, client.ObjectKeyFromObject(deleted))
	if err != nil || record == nil || record.UID != deleted.UID {
		return "", hubError(err)
	}
	if record.Status.VM.Phase == v1alpha1.PhaseBound && deleted.Status.VM.Phase != v1alpha1.PhaseBound {
		return "", fmt.Errorf("a Machine took %s first; the VM stays until that Machine is gone", record.Name)
	}
	return "it reports " + describeCondition(record.Status.Conditions, v1alpha1.ConditionReady), nil
}
