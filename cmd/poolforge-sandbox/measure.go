package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/internal/sandbox/bench"
	"github.com/poolforge/poolforge/internal/sandbox/chaos"
)

func newBenchCommand() *cobra.Command {
	var options bench.Options
	cmd := &cobra.Command{
		Use: "bench", Short: "Measure Poolforge against two baselines", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return bench.Run(cmd.Context(), options, cmd.OutOrStdout())
		},
	}
	cmd.Flags().IntVar(&options.Runs, "runs", 3, "runs of each case but thousand, which runs once")
	cmd.Flags().StringSliceVar(&options.Cases, "cases", nil, fmt.Sprint("some of ", bench.Cases(), "; all by default"))
	cmd.Flags().DurationVar(&options.Idle, "idle", 11*time.Minute, "how long the idle and thousand cases watch")
	cmd.Flags().IntVar(&options.Pools, "pools", 1000, "how many pools the thousand case runs; fewer make a trial")
	cmd.Flags().BoolVar(&options.Postgres, "postgres", false, "use Temporal on PostgreSQL, as in docs/temporal.md; it needs make postgres-tools")
	cmd.Flags().StringVar(&options.OpenStack.CloudsFile, "clouds", "", "a clouds.yaml with real services, for the openstack case")
	cmd.Flags().StringVar(&options.OpenStack.Name, "cloud", "roomy", "its entry for a project with room for 12 servers")
	cmd.Flags().StringVar(&options.OpenStack.Flavor, "flavor", "worker", "the name of a flavor there")
	cmd.Flags().StringVar(&options.OpenStack.Network, "network", "workers", "the name of a network there")
	cmd.Flags().StringArrayVar(&options.ProductArgs, "flag", nil, "a flag for Poolforge, such as --flag=--pprof-bind-address=127.0.0.1:6060")
	return cmd
}

func newChaosCommand() *cobra.Command {
	var options chaos.Options
	cmd := &cobra.Command{
		Use: "chaos", Short: "Mix scaling with faults, and check the invariants", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Seed == 0 {
				options.Seed = 1 + rand.Uint64N(1e9)
			}
			log.SetOutput(withoutFileProbes{cmd.ErrOrStderr()})
			return chaos.Run(cmd.Context(), options, cmd.OutOrStdout())
		},
	}
	cmd.Flags().Uint64Var(&options.Seed, "seed", 0, "repeats an earlier run's script; random by default")
	cmd.Flags().IntVar(&options.Faults, "faults", 200, "how many faults to inject")
	cmd.Flags().IntVar(&options.Runs, "runs", 1, "how many runs share the faults, side by side, with consecutive seeds")
	cmd.Flags().IntVar(&options.Round, "round", chaos.DefaultRound, "how many faults overlap before the pool must converge")
	return cmd
}
