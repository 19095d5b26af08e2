package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/internal/preflight"
	"github.com/poolforge/poolforge/workflows"
)

type checker struct {
	poolSource
	output format
	strict bool
}

type checkResult struct {
	Passed bool               `json:"passed"`
	Pools  []preflight.Report `json:"pools"`
}

func checkCommand() *cobra.Command {
	c := &checker{}
	cmd := &cobra.Command{
		Use:               "check [POOL | -f FILE]",
		Short:             "Find what would keep a pool from working, changing nothing",
		Example:           "  poolforge check -f pool.yaml\n  poolforge check workers -n clusters\n  poolforge check -A -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeName(poolResource),
		RunE:              c.run,
	}
	c.bind(cmd)
	c.bindAllNamespaces(cmd)
	c.output.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&c.strict, "strict", false, "Fail on warnings too")
	flags.StringVar(&c.options.TaskQueue, "task-queue", workflows.DefaultTaskQueue, "The workers' Temporal task queue")
	flags.StringSliceVar(&c.options.WatchNamespaces, "watch-namespaces", nil, "The namespaces that the workers watch; defaults to all")
	return cmd
}

func (c *checker) run(cmd *cobra.Command, args []string) error {
	check := c.checkLive
	if len(c.files) > 0 {
		check = c.checkFiles
	}
	reports, err := check(cmd, args)
	if err != nil {
		return err
	}
	failed := 0
	for _, report := range reports {
		if report.Has(preflight.Failed) || (c.strict && report.Has(preflight.Warning)) {
			failed++
		}
	}
	result := checkResult{Passed: failed == 0, Pools: reports}
	err = c.output.print(cmd.OutOrStdout(), result, func(table io.Writer) { drawFindings(table, reports) })
	if err != nil {
		return err
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d pools did not pass", failed, len(reports))
	}
	return nil
}

func (c *checker) checkLive(cmd *cobra.Command, args []string) ([]preflight.Report, error) {
	pools, err := c.livePools(cmd, args)
	if err != nil {
		return nil, err
	}
	return preflight.Live(cmd.Context(), c.client, pools, c.options), nil
}

func (c *checker) checkFiles(cmd *cobra.Command, args []string) ([]preflight.Report, error) {
	if len(args) > 0 || c.allNamespaces {
		return nil, exitf(exitUsage, "-f cannot be combined with a pool's name or -A")
	}
	objects, err := c.fileObjects(cmd)
	if err != nil {
		return nil, err
	}
	return preflight.Files(cmd.Context(), c.client, objects, c.options), nil
}

func drawFindings(table io.Writer, reports []preflight.Report) {
	row(table, "POOL", "CHECK", "RESULT", "MESSAGE")
	for _, report := range reports {
		pool := poolResource.label(kindCalled(report.Kind), report.Namespace+"/"+report.Name)
		for _, f := range report.Findings {
			if f.Reason != "" {
				f.Message = f.Reason + ": " + f.Message
			}
			row(table, pool, string(f.Check), string(f.Result), f.Message)
		}
	}
}
