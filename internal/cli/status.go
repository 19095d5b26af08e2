package cli

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

type viewer struct {
	hubAccess
	output format
	watch  bool
	ui     webUI
	// readAt has the resource version of the last look at each kind.
	readAt map[string]string
}

func statusCommand() *cobra.Command {
	v := &viewer{}
	cmd := &cobra.Command{
		Use:               "status [POOL]",
		Short:             "Show pools, and what each of their VMs is doing",
		Example:           "  poolforge status -A\n  poolforge status workers -n clusters --watch",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: v.completeName(poolKind),
		RunE:              v.run,
	}
	v.bind(cmd)
	v.bindAllNamespaces(cmd)
	v.output.bind(cmd)
	v.ui.bind(cmd)
	cmd.Flags().BoolVarP(&v.watch, "watch", "w", false, "Go on printing what changes")
	return cmd
}

func (v *viewer) run(cmd *cobra.Command, args []string) error {
	v.ui.readEnvironment()
	if err := v.connect(); err != nil {
		return err
	}
	shown, err := v.look(cmd.Context(), args)
	if err != nil {
		return err
	}
	if shown.empty() {
		if len(args) > 0 {
			return v.noPool(args)
		}
		cmd.PrintErrln(v.noPool(args))
	}
	if err := v.show(cmd, shown, shown); err != nil {
		return err
	}
	if !v.watch {
		return nil
	}
	return v.follow(cmd, args, shown)
}

// look reads the pools and their VMs. It includes VMs whose pool is missing, since nothing else shows those.
func (v *viewer) look(ctx context.Context, args []string) (overview, error) {
	pools, err := v.pools(ctx, args)
	if err != nil {
		return overview{}, err
	}
	var vms v1alpha1.VsphereAgentList
	if err := v.client.List(ctx, &vms, v.scope()); err != nil {
		return overview{}, hubError(err)
	}
	v.readAt = map[string]string{poolKind: pools.ResourceVersion, vmKind: vms.ResourceVersion}
	if len(args) > 0 {
		vms.Items = slices.DeleteFunc(vms.Items, func(vm v1alpha1.VsphereAgent) bool {
			return hub.VSphere.ViewMember(&vm).PoolKey().Name != withoutKind(args[0])
		})
	}
	return describeAll(pools.Items, vms.Items, v.ui), nil
}

// show gives scripts the whole state and people the rows that are new.
func (v *viewer) show(cmd *cobra.Command, whole, news overview) error {
	return v.output.print(cmd.OutOrStdout(), whole, func(w io.Writer) { news.draw(w, v.allNamespaces, v.ui.address != "") })
}
