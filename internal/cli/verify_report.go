package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/internal/verify"
)

// createReport opens the file of --report, if there is one, so that a bad path is refused before anything is made.
func (v *verifier) createReport(cmd *cobra.Command) (*os.File, error) {
	if !cmd.Flags().Changed("report") {
		return nil, nil
	}
	if v.reportPath == "" || v.reportPath == "-" {
		return nil, exitf(exitUsage, "--report needs the name of a file; for standard output, use -o json")
	}
	kubeconfigs := v.kubeFlags.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence()
	inputs := slices.Concat(v.files, kubeconfigs, []string{v.options.ISOCAFile})
	if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, v.reportPath) }) {
		return nil, exitf(exitUsage, "--report %s would overwrite a file that this command reads; choose another name", v.reportPath)
	}
	file, err := os.Create(v.reportPath)
	if err != nil {
		return nil, exitf(exitUsage, "--report: %w; choose a file that you can write", err)
	}
	return file, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func writeReport(file *os.File, result *verify.Result) error {
	encoding := asJSON
	err := errors.Join(encoding.print(file, result, nil), file.Close())
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}
