package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/testsuite"
)

func newFetchTemporalCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "fetch-temporal FILE",
		Short:  "Download the Temporal CLI that matches the SDK, for hack/tools.sh",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := os.MkdirTemp(filepath.Dir(args[0]), "download-")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(dir) }()

			// The SDK downloads only as part of starting a server, which also proves that the download runs.
			server, err := testsuite.StartDevServer(cmd.Context(), testsuite.DevServerOptions{
				CachedDownload: testsuite.CachedDownload{DestDir: dir}, Stdout: io.Discard,
			})
			if err != nil {
				return err
			}
			server.Client().Close()
			if err := server.Stop(); err != nil {
				return err
			}
			files, err := os.ReadDir(dir)
			if err != nil {
				return err
			}
			if len(files) != 1 {
				return fmt.Errorf("expected one downloaded file, found %d", len(files))
			}
			return os.Rename(filepath.Join(dir, files[0].Name()), args[0])
		},
	}
}
