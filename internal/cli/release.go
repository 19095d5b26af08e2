package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

type releaser struct {
	kube
	patience patience
	output   format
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
		Use: "release VM", Short: "Remove a VM that no Machine uses",
		Args: cobra.ExactArgs(1), ValidArgsFunction: r.names(vmKind), RunE: r.run,
	}
	r.bind(cmd)
	r.patience.bind(cmd)
	r.output.bind(cmd)
	return cmd
}

func (r *releaser) run(cmd *cobra.Command, args []string) error {
	if err := r.connect(); err != nil {
		return err
	}
	ctx := cmd.Context()
	va, err := r.find(ctx, bare(args[0]))
	if err != nil {
		return err
	}
	w, err := r.world(ctx, va.Spec.PoolRef.Name)
	if err != nil {
		return fmt.Errorf("reading the pool of %s: %w", va.Name, err)
	}
	if err := frozen(w); err != nil {
		return fmt.Errorf("%s was not released: %w", va.Name, err)
	}
	// A kindness, not the safeguard: the worker checks again behind a fence before it destroys.
	if err := r.refuseInUse(ctx, w, va); err != nil {
		return err
	}
	if err := r.client.Delete(ctx, va, client.Preconditions{UID: &va.UID}); client.IgnoreNotFound(err) != nil {
		return hubError(err)
	}
	result := releaseResult{Name: va.Name, Done: r.patience.wait, VMKept: w.Limits(time.Now()).KeepsVMs()}
	summary := va.Name + " is being released"
	if r.patience.wait {
		if err := r.patience.until(ctx, func() (string, error) { return r.pending(ctx, va) }); err != nil {
			return err
		}
		summary = va.Name + " is released"
	}
	if result.VMKept {
		summary += "; the pool's cleanupPolicy leaves its VM in vSphere"
	}
	return r.output.print(cmd.OutOrStdout(), result, func(w io.Writer) { row(w, summary) })
}

// find takes the name of a VsphereAgent, else that of its VM.
func (r *releaser) find(ctx context.Context, name string) (*v1alpha1.VsphereAgent, error) {
	var list v1alpha1.VsphereAgentList
	if err := r.client.List(ctx, &list, r.scope()); err != nil {
		return nil, hubError(err)
	}
	if i := slices.IndexFunc(list.Items, func(va v1alpha1.VsphereAgent) bool { return va.Name == name }); i >= 0 {
		return &list.Items[i], nil
	}
	switch named := slices.DeleteFunc(list.Items, func(va v1alpha1.VsphereAgent) bool { return hub.VSphere.ViewMember(&va).VMName() != name }); len(named) {
	case 0:
		return nil, exitf(exitNotFound, "there is no VM %s in the namespace %s; `poolforge status -A` lists them", name, r.namespace)
	case 1:
		return &named[0], nil
	}
	return nil, exitf(exitUsage, "several VMs are called %s; give the name of the VsphereAgent", name)
}

func (r *releaser) refuseInUse(ctx context.Context, w *observe.World, va *v1alpha1.VsphereAgent) error {
	usage, err := (&hub.Clients{Live: r.client}).LiveUsage(ctx, w.Host(hub.VSphere.ViewMember(va)))
	if err != nil {
		return hubError(fmt.Errorf("cannot tell whether %s is in use: %w", va.Name, err))
	}
	if pair := usage.Machine; pair != nil {
		return fmt.Errorf("%s is in use by the Machine %s; scale the NodePool down or delete that Machine, and the VM follows", va.Name, pair.Key)
	}
	for _, agent := range []*hub.Agent{usage.Agent, usage.Elsewhere} {
		if agent != nil && agent.Bound() {
			return fmt.Errorf("%s is in use: its Agent %s is bound; unbind that first", va.Name, client.ObjectKeyFromObject(agent))
		}
	}
	return nil
}

func (r *releaser) pending(ctx context.Context, deleted *v1alpha1.VsphereAgent) (string, error) {
	va, err := hub.Get[v1alpha1.VsphereAgent](ctx, r.client, client.ObjectKeyFromObject(deleted))
	if err != nil || va == nil || va.UID != deleted.UID {
		return "", hubError(err)
	}
	if vm := &va.Status.VM; vm.Phase == v1alpha1.PhaseBound && deleted.Status.VM.Phase != v1alpha1.PhaseBound {
		return "", fmt.Errorf("a Machine took %s first; the VM stays until that Machine is gone", va.Name)
	}
	return "it reports " + explain(va.Status.Conditions, v1alpha1.ConditionReady), nil
}
