package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

type viewer struct {
	kube
	output format
	watch  bool
	ui     webUI
	// poolsRead and vmsRead are the resource versions of the last look.
	poolsRead, vmsRead string
}

func statusCommand() *cobra.Command {
	v := &viewer{}
	cmd := &cobra.Command{
		Use: "status [POOL]", Short: "Show pools, and what each of their VMs is doing",
		Example: "  poolforge status -A\n  poolforge status workers -n clusters --watch",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: v.names(poolKind), RunE: v.run,
	}
	v.bind(cmd)
	v.bindAllNamespaces(cmd)
	v.output.bind(cmd)
	f := cmd.Flags()
	f.BoolVarP(&v.watch, "watch", "w", false, "Go on printing what changes")
	f.StringVar(&v.ui.address, "temporal-ui", "", "URL of Temporal's Web UI, for links; defaults to $TEMPORAL_UI_URL")
	f.StringVar(&v.ui.namespace, "temporal-namespace", "", `Temporal namespace, for links; defaults to $TEMPORAL_NAMESPACE, then "default"`)
	return cmd
}

func (v *viewer) run(cmd *cobra.Command, args []string) error {
	v.ui = webUI{cmp.Or(v.ui.address, os.Getenv("TEMPORAL_UI_URL")), cmp.Or(v.ui.namespace, os.Getenv("TEMPORAL_NAMESPACE"), "default")}
	if err := v.connect(); err != nil {
		return err
	}
	shown, err := v.look(cmd.Context(), args)
	if err != nil {
		return err
	}
	if len(shown.Pools)+len(shown.VMs) == 0 {
		if len(args) > 0 {
			return v.noPool(args)
		}
		cmd.PrintErrln(v.noPool(args))
	}
	if err := v.show(cmd, shown, shown); err != nil || !v.watch {
		return err
	}
	return v.follow(cmd, args, shown)
}

// look includes VMs whose pool is missing, since those are the ones that nothing else shows.
func (v *viewer) look(ctx context.Context, args []string) (overview, error) {
	pools, err := v.pools(ctx, args)
	if err != nil {
		return overview{}, err
	}
	var vms v1alpha1.VsphereAgentList
	if err := v.client.List(ctx, &vms, v.scope()); err != nil {
		return overview{}, hubError(err)
	}
	v.poolsRead, v.vmsRead = pools.ResourceVersion, vms.ResourceVersion
	o := overview{Pools: []poolRow{}, VMs: []vmRow{}}
	for i := range pools.Items {
		o.Pools = append(o.Pools, describePool(&pools.Items[i], v.ui))
	}
	for i := range vms.Items {
		if va := &vms.Items[i]; len(args) == 0 || va.Spec.PoolRef.Name == bare(args[0]) {
			o.VMs = append(o.VMs, describeVM(va, v.ui))
		}
	}
	return o, nil
}

// show gives scripts the whole state and people the rows that are new.
func (v *viewer) show(cmd *cobra.Command, whole, news overview) error {
	return v.output.print(cmd.OutOrStdout(), whole, func(w io.Writer) { news.draw(w, v.allNamespaces, v.ui.address != "") })
}

func (v *viewer) follow(cmd *cobra.Command, args []string, shown overview) error {
	ctx, away := cmd.Context(), false
	for {
		v.awaitChange(ctx)
		now, err := v.look(ctx, args)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // An interrupt is how a watch ends.
		case passing(err):
			if !away {
				cmd.PrintErrln("still trying:", err)
			}
			away = true
			continue
		case err != nil:
			return err
		}
		if news := now.since(shown); len(news.Pools)+len(news.VMs) > 0 {
			if v.output == "" {
				cmd.PrintErrln()
			}
			if err := v.show(cmd, now, news); err != nil {
				return err
			}
		}
		shown, away = now, false
	}
}

// awaitChange returns when another look is worthwhile. A watch that fails or ends counts: the look tells why.
func (v *viewer) awaitChange(ctx context.Context) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	for kind, version := range map[string]string{poolKind: v.poolsRead, vmKind: v.vmsRead} {
		go func() {
			defer stop()
			events, err := v.client.Watch(watching, metadataList(kind), v.scope(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}})
			if err == nil {
				defer events.Stop()
				<-events.ResultChan()
			}
		}()
	}
	<-watching.Done()
	select { // lets a burst of changes gather
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}
