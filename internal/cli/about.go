package cli

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/poolforge/poolforge/deploy"
)

// Version is the release build's version, else the one that the go command recorded.
func Version(release string) string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type build struct {
	Version   string `json:"version"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

func thisBuild(release string) build {
	return build{Version(release), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func versionCommand(release string) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := thisBuild(release)
			return output.print(cmd.OutOrStdout(), b, func(w io.Writer) { _, _ = fmt.Fprintln(w, b.Version) })
		},
	}
	output.bind(cmd)
	return cmd
}

func crdsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "crds", Short: "Print the CustomResourceDefinitions", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  poolforge crds | kubectl apply --server-side --force-conflicts -f -",
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, err := fs.Glob(deploy.CRDs, "crds/*.yaml")
			if err != nil {
				return err
			}
			for _, name := range names {
				text, err := deploy.CRDs.ReadFile(name)
				if err != nil {
					return err
				}
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), "---\n%s", bytes.TrimPrefix(text, []byte("---\n"))); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
