package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolforge/poolforge/internal/preflight"
	"github.com/poolforge/poolforge/workflows"
)

type checker struct {
	kube
	output  format
	files   []string
	strict  bool
	options preflight.Options
}

type checkResult struct {
	Passed bool               `json:"passed"`
	Pools  []preflight.Report `json:"pools"`
}

func checkCommand() *cobra.Command {
	c := &checker{}
	cmd := &cobra.Command{
		Use: "check [POOL | -f FILE]", Short: "Find what would keep a pool from working, changing nothing",
		Example: "  poolforge check -f pool.yaml\n  poolforge check workers -n clusters\n  poolforge check -A -o json",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: c.names(poolKind), RunE: c.run,
	}
	c.bind(cmd)
	c.bindAllNamespaces(cmd)
	c.output.bind(cmd)
	f := cmd.Flags()
	f.StringArrayVarP(&c.files, "filename", "f", nil, "YAML or JSON file with pools, and perhaps their Secrets; - is standard input")
	f.BoolVar(&c.strict, "strict", false, "Fail on warnings too")
	f.StringVar(&c.options.ISOCAFile, "iso-ca-file", "", "PEM file of CAs to trust for the image service, beside the system's")
	f.StringVar(&c.options.TaskQueue, "task-queue", workflows.DefaultTaskQueue, "The workers' Temporal task queue")
	f.BoolVar(&c.options.AllowCrossNamespaceSecrets, "allow-cross-namespace-secrets", false, "Set this if the workers have it")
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
	if err := c.output.print(cmd.OutOrStdout(), checkResult{failed == 0, reports}, func(w io.Writer) { drawFindings(w, reports) }); err != nil {
		return err
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d pools did not pass", failed, len(reports))
	}
	return nil
}

func (c *checker) checkLive(cmd *cobra.Command, args []string) ([]preflight.Report, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	pools, err := c.pools(cmd.Context(), args)
	if err != nil {
		return nil, err
	}
	if len(pools.Items) == 0 {
		return nil, fmt.Errorf("%w; to check a file, use -f", c.noPool(args))
	}
	return preflight.Live(cmd.Context(), c.client, pools.Items, c.options), nil
}

func (c *checker) checkFiles(cmd *cobra.Command, args []string) ([]preflight.Report, error) {
	if len(args) > 0 || c.allNamespaces {
		return nil, exitf(exitUsage, "-f cannot be combined with a pool's name or -A")
	}
	var objects []*unstructured.Unstructured
	for _, name := range c.files {
		read, err := readFile(name, cmd.InOrStdin())
		if err != nil {
			return nil, exitf(exitUsage, "-f %s: %w", name, err)
		}
		objects = append(objects, read...)
	}
	if !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == poolKind }) {
		return nil, exitf(exitUsage, "there is no object of the kind %s in %s", poolKind, strings.Join(c.files, ", "))
	}
	if err := c.connect(); err != nil {
		return nil, err
	}
	for _, object := range objects {
		switch asked, has := c.overrides.Context.Namespace, object.GetNamespace(); {
		case has == "":
			object.SetNamespace(c.namespace)
		case asked != "" && has != asked && object.GetKind() == poolKind:
			return nil, exitf(exitUsage, "the pool %s is in the namespace %s, not %s; leave out -n", object.GetName(), has, asked)
		}
	}
	return preflight.Files(cmd.Context(), c.client, objects, c.options), nil
}

func readFile(name string, stdin io.Reader) ([]*unstructured.Unstructured, error) {
	if name == "-" {
		return preflight.ReadObjects(stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return preflight.ReadObjects(file)
}

func drawFindings(table io.Writer, reports []preflight.Report) {
	row(table, "POOL", "CHECK", "RESULT", "MESSAGE")
	for _, report := range reports {
		for _, f := range report.Findings {
			if f.Reason != "" {
				f.Message = f.Reason + ": " + f.Message
			}
			row(table, report.Namespace+"/"+report.Name, string(f.Check), string(f.Result), f.Message)
		}
	}
}
