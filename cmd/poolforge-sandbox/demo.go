package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
)

const stageTimeout = 2 * time.Minute

func newDemoCommand() *cobra.Command {
	var exit bool
	var without []string
	var platformName string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Scale a NodePool 0 → 5 → 2 → 0, show warm spares, and stay up to be explored",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d := &demo{out: cmd.OutOrStdout(), startPlatform: platforms[strings.ToLower(platformName)]}
			if d.startPlatform == nil {
				return fmt.Errorf("there is no platform %q; choose vsphere or openstack", platformName)
			}
			for _, name := range without {
				d.without = append(d.without, actors.StandIn(name))
			}
			err := d.run(cmd.Context(), exit)
			if err != nil && cmd.Context().Err() != nil {
				return errors.New("interrupted")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&exit, "exit", false, "exit after the story, with a non-zero status if it failed")
	cmd.Flags().StringVar(&platformName, "platform", "vsphere", "vsphere or openstack; either is simulated")
	cmd.Flags().StringSliceVar(&without, "without", nil,
		fmt.Sprintf("leave out these stand-ins and the story, so that you can run the real controllers: any of %v", actors.StandIns))
	cmd.MarkFlagsMutuallyExclusive("exit", "without")
	return cmd
}

type demo struct {
	out           io.Writer
	without       []actors.StandIn
	startPlatform func(context.Context, *sandbox.Hub, string) (*platform, error)

	*platform
	product    *sandbox.Product
	binary     string
	stageBegan time.Time
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) run(ctx context.Context, exit bool) (err error) {
	d.say("Building Poolforge...")
	d.binary, err = sandbox.Binary()
	if err != nil {
		return err
	}
	d.say("Starting an API server, Temporal and a simulated platform...")
	hub, err := sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{SearchAttributes: true}, Without: d.without})
	if err != nil {
		return err
	}
	defer hub.Close()
	if err := d.setUp(ctx, hub); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	d.say("Watch it in the Temporal Web UI: %s", hub.Temporal.UI)

	if err := d.play(ctx); err != nil {
		return fmt.Errorf("%w\n\n%s\nThe end of Poolforge's log:\n%s", err, d.conditions(ctx), proc.Tail(d.product.LogFile))
	}
	if !exit {
		if err := d.invite(); err != nil {
			return err
		}
		<-ctx.Done()
		d.say("\nStopping...")
	}
	code, err := d.product.Stop()
	if err == nil && code != 0 {
		err = fmt.Errorf("poolforge exited with status %d:\n%s", code, proc.Tail(d.product.LogFile))
	}
	return err
}

func (d *demo) setUp(ctx context.Context, hub *sandbox.Hub) (err error) {
	d.platform, err = d.startPlatform(ctx, hub, "demo")
	if err != nil {
		return err
	}
	d.cluster.Tune(func(b *actors.Behavior) { b.BootDelay, b.InstallDelay = 2*time.Second, time.Second })
	d.product, err = hub.StartProduct(ctx, sandbox.ProductOptions{})
	return err
}

// play tells the story. That needs every stand-in, so without one it only applies the pool.
func (d *demo) play(ctx context.Context) error {
	if len(d.without) > 0 {
		d.say("\nRunning without %v. Start the real controllers with the kubeconfig below.", d.without)
		return d.cluster.Hub.Client.Create(ctx, d.newPool())
	}
	if err := d.story(ctx); err != nil {
		return err
	}
	created, destroyed := d.tally()
	d.say("\nDone: %d VMs created, %d destroyed, none while a Machine used it.", created, destroyed)
	return nil
}

func (d *demo) story(ctx context.Context) error {
	c := d.cluster
	scale := func(replicas int) func() error { return func() error { return c.Scale(ctx, replicas) } }
	keepSpares := func() error { return d.keepSpares(ctx, 2) }
	for _, stage := range []struct {
		title         string
		act           func() error
		nodes, spares int
	}{
		{"Apply the " + d.kind, func() error { return c.Hub.Client.Create(ctx, d.newPool()) }, 0, 0},
		{"Scale the NodePool 0 → 5", scale(5), 5, 0},
		{"Scale 5 → 2", scale(2), 2, 0},
		{"Scale 2 → 0", scale(0), 0, 0},
		{"Keep warm spares (spec.scaling.spares: 2)", keepSpares, 0, 2},
		{"Scale 0 → 1: the Machine takes a spare, and the spare is replaced", func() error { return d.takeSpare(ctx) }, 1, 2},
	} {
		d.say("\n%s", stage.title)
		d.stageBegan = time.Now()
		if err := stage.act(); err != nil {
			return fmt.Errorf("%s: %w", stage.title, err)
		}
		if err := d.follow(ctx, sandbox.Settled(stage.nodes, stage.spares)); err != nil {
			return fmt.Errorf("%s: %w", stage.title, err)
		}
	}
	return nil
}

func (d *demo) progress(text string) { d.say("  %5.1fs  %s", time.Since(d.stageBegan).Seconds(), text) }

// takeSpare adds a Machine and checks that it binds to an Agent that was there before it.
func (d *demo) takeSpare(ctx context.Context) error {
	spares := map[string]bool{}
	for _, agent := range d.cluster.Agents() {
		spares[agent.Name] = true
	}
	if err := d.cluster.Scale(ctx, 1); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, stageTimeout, func() error {
		for _, agent := range d.cluster.Agents() {
			if agent.Bound() && spares[agent.Name] {
				d.progress("bound to the spare " + agent.Hostname())
				return nil
			}
		}
		return errors.New("no spare was bound")
	})
}

// follow prints each change until the platform, the API server and the pool's own status all show the wanted state.
func (d *demo) follow(ctx context.Context, want sandbox.Census) error {
	var shown string
	err := sandbox.Eventually(ctx, stageTimeout, func() error {
		census, err := d.cluster.Census(ctx)
		if err != nil {
			return err
		}
		line := census.String()
		if line != shown {
			shown = line
			d.progress(line)
		}
		if census != want {
			return fmt.Errorf("expected %s", want)
		}
		return d.checkPool(ctx, want)
	})
	if err != nil {
		return err
	}
	violations := d.violations()
	if len(violations) > 0 {
		return fmt.Errorf("a VM in use was stopped or removed: %v", violations)
	}
	d.progress("✓ " + d.name + ", the API server and the pool's status agree")
	return nil
}

func (d *demo) checkPool(ctx context.Context, want sandbox.Census) error {
	status, generation, err := d.cluster.PoolStatus(ctx, sandbox.PoolName)
	if err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(status.Conditions, "Ready") || status.ObservedGeneration != generation {
		return errors.New("the pool is not Ready")
	}
	if len(status.OwnedVMs) != want.VMs || int(status.BoundAgents) != want.BoundAgents {
		return fmt.Errorf("the pool reports %d VMs and %d bound Agents", len(status.OwnedVMs), status.BoundAgents)
	}
	for _, owned := range status.OwnedVMs {
		if !d.has(ctx, owned) {
			return fmt.Errorf("the pool reports %s, which %s does not have", owned.Name, d.name)
		}
	}
	return nil
}

func (d *demo) conditions(ctx context.Context) string {
	status, _, err := d.cluster.PoolStatus(ctx, sandbox.PoolName)
	if err != nil {
		return err.Error()
	}
	lines := []string{"The pool's conditions:"}
	for _, c := range status.Conditions {
		lines = append(lines, fmt.Sprintf("  %s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (d *demo) invite() error {
	kubectl, err := sandbox.Tool("kubectl")
	if err != nil {
		return err
	}
	hub := d.cluster.Hub
	d.say(`
Temporal Web UI  %[1]s
Kubeconfig       %[2]s
Poolforge's log  %[3]s
The ISO's CA     %[11]s

Try, in another terminal:

  export KUBECONFIG=%[2]q TEMPORAL_ADDRESS=%[4]s
  export PATH="%[5]s:%[6]s:$PATH"
  poolforge check %[8]s -n %[7]s --iso-ca-file %[11]q
  poolforge verify %[8]s -n %[7]s --iso-ca-file %[11]q
  kubectl -n %[7]s scale nodepool %[8]s --replicas 8
  kubectl -n %[7]s get %[9]s,agents
  temporal workflow signal --workflow-id %[10]s/%[7]s/%[8]s --name refresh-iso

Press Ctrl-C to stop everything.`,
		hub.Temporal.UI, hub.Kubeconfig, d.product.LogFile, hub.Temporal.Address,
		filepath.Dir(kubectl), filepath.Dir(d.binary), d.cluster.Namespace, sandbox.PoolName, d.resources, d.idPrefix, hub.ImageCAFile)
	return nil
}
