// Poolforge makes vSphere VMs for the waiting Machines of HyperShift NodePools, and removes them afterwards.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/internal/cli"
	"github.com/poolforge/poolforge/internal/service"
)

// version is set by the release build.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first Ctrl-C lets a command tidy up. A second one ends it at once.
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	code := cli.Execute(ctx, rootCommand())
	stop()
	os.Exit(code)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "poolforge",
		Short:   "vSphere VMs for HyperShift NodePools on the Agent platform",
		Version: cli.Version(version),
	}
	root.AddCommand(cli.Commands(version)...)
	root.AddCommand(
		serverCommand("starter", "Watch pools, and start and signal their workflows", &service.Config{Starter: true}),
		serverCommand("worker", "Run the workflows and their steps", &service.Config{Worker: true}),
		serverCommand("run", "Run the starter and a worker in one process", &service.Config{Starter: true, Worker: true}),
	)
	return root
}

func serverCommand(name, short string, config *service.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return config.Run(cmd.Context()) },
	}
	config.Bind(cmd.Flags())
	return cmd
}
