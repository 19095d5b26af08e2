package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
)

func newPostgresCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test-postgres",
		Short: "Follow docs/temporal.md, and play the demo while Temporal and PostgreSQL crash",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			test := &postgresTest{demo: &demo{out: cmd.OutOrStdout()}}
			return test.run(cmd.Context())
		},
	}
}

// postgresTest tells the demo's story on a production Temporal.
type postgresTest struct {
	*demo
	temporal   *sandbox.Temporal
	firstCrash time.Time
}

func (t *postgresTest) run(ctx context.Context) error {
	t.say("Setting up PostgreSQL, Temporal and the chart as docs/temporal.md says...")
	hub, err := sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Postgres: true, SearchAttributes: true}})
	if err != nil {
		return err
	}
	defer hub.Close()
	t.temporal = hub.Temporal
	if err := t.temporal.CheckCertificateRequired(ctx); err != nil {
		return err
	}
	env, err := hub.InstallChartByRecipe(ctx)
	if err != nil {
		return err
	}
	t.platform, err = onVSphere(ctx, hub, "demo")
	if err != nil {
		return err
	}
	t.cluster.Tune(func(b *actors.Behavior) { b.BootDelay, b.InstallDelay = 2*time.Second, time.Second })
	t.product, err = hub.StartProduct(ctx, sandbox.ProductOptions{Env: env})
	if err != nil {
		return err
	}
	for _, part := range []func(context.Context) error{t.storyWithCrashes, t.restoreOutdatedBackup} {
		if err := part(ctx); err != nil {
			return fmt.Errorf("%w\n\n%s\nThe end of Poolforge's log:\n%s", err, t.conditions(ctx), proc.Tail(t.product.LogFile))
		}
	}
	return t.judge(ctx)
}

// restoreOutdatedBackup goes on from the story's end, which is one node and two spares.
func (t *postgresTest) restoreOutdatedBackup(ctx context.Context) error {
	var backedUp time.Time
	backUp := func(ctx context.Context) error {
		err := t.temporal.Backup(ctx)
		backedUp = time.Now()
		return err
	}
	if err := t.scaleAfter(ctx, "Back Temporal up, and scale 1 → 3", backUp, 3); err != nil {
		return err
	}
	restoreBegan := time.Now()
	if err := t.scaleAfter(ctx, "Restore that backup, and scale 3 → 0", t.temporal.Restore, 0); err != nil {
		return err
	}
	newer, err := t.workflowsStarted(ctx, backedUp, restoreBegan)
	if err == nil && newer > 0 {
		err = fmt.Errorf("the restore left %d workflows that are newer than the backup", newer)
	}
	return err
}

// workflowsStarted counts the pool's workflows that started between two times. It finds them by a search attribute.
func (t *postgresTest) workflowsStarted(ctx context.Context, from, to time.Time) (int64, error) {
	query := fmt.Sprintf("PoolforgePool = '%s/%s' AND StartTime BETWEEN '%s' AND '%s'",
		t.cluster.Namespace, sandbox.PoolName, from.Format(time.RFC3339Nano), to.Format(time.RFC3339Nano))
	counted, err := t.temporal.Client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	return counted.GetCount(), err
}

func (t *postgresTest) scaleAfter(ctx context.Context, title string, first func(context.Context) error, nodes int) error {
	t.say("\n%s", title)
	t.stageBegan = time.Now()
	err := first(ctx)
	if err == nil {
		err = t.cluster.Scale(ctx, nodes)
	}
	if err == nil {
		err = t.follow(ctx, sandbox.Settled(nodes, 2))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}
	return nil
}

// judge checks what the stages cannot see: VMs that came and went in between, and a history that was lost and begun again.
func (t *postgresTest) judge(ctx context.Context) error {
	// There were five nodes, two spares, and a new spare for each of the three that were taken. Two spares are left.
	const wantCreated, wantDestroyed = 10, 8
	created, destroyed := t.tally()
	if created != wantCreated || destroyed != wantDestroyed {
		return fmt.Errorf("%d VMs were created and %d destroyed, instead of %d and %d", created, destroyed, wantCreated, wantDestroyed)
	}
	early, err := t.workflowsStarted(ctx, time.Unix(0, 0), t.firstCrash)
	if err != nil {
		return err
	}
	if early == 0 {
		return errors.New("the pool's workflows from before the crashes are gone")
	}
	t.say("\nPassed: %d VMs created, %d destroyed, none while a Machine used it. Temporal still has %d workflows from before the crashes.",
		created, destroyed, early)
	return nil
}
