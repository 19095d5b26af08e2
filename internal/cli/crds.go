package cli

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/deploy"
)

func crdsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "crds",
		Short:             "Print the CustomResourceDefinitions",
		Example:           "  poolforge crds | kubectl apply --server-side --force-conflicts -f -",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return printCRDs(cmd.OutOrStdout()) },
	}
}

func printCRDs(out io.Writer) error {
	names, err := fs.Glob(deploy.CRDs, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, name := range names {
		text, err := deploy.CRDs.ReadFile(name)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "---\n%s", bytes.TrimPrefix(text, []byte("---\n")))
		if err != nil {
			return err
		}
	}
	return nil
}
