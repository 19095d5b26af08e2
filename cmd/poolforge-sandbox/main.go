// Command poolforge-sandbox runs Poolforge against a simulated platform and hub cluster on this machine.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := &cobra.Command{
		Use:          "poolforge-sandbox",
		Short:        "Run Poolforge against a simulated platform and hub cluster",
		SilenceUsage: true,
	}
	root.AddCommand(newDemoCommand(), newChaosCommand(), newBenchCommand())
	root.AddCommand(newFetchTemporalCommand(), newPostgresCommand())
	if root.ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}
