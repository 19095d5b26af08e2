package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
)

// printedCommand finds the lines of the invitation that are to be typed.
var printedCommand = regexp.MustCompile(`(?m)^  \S.*$`)

func TestThePrintedCommandsWorkAsPrinted(t *testing.T) {
	binary, err := sandbox.Binary()
	require.NoError(t, err)
	hub, err := sandbox.StartHub(t.Context(), sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Headless: true}})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	product, err := hub.StartProduct(t.Context(), sandbox.ProductOptions{})
	require.NoError(t, err)

	for name, startPlatform := range platforms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			started, err := startPlatform(ctx, hub, name)
			require.NoError(t, err)
			var printed strings.Builder
			d := &demo{out: &printed, platform: started, product: product, binary: binary}
			defer func() { assert.NoError(t, d.close()) }()
			// The story's first stage is all that the commands depend on.
			require.NoError(t, hub.Client.Create(ctx, d.newPool()))
			require.NoError(t, d.follow(ctx, sandbox.Settled(0, 0)))
			printed.Reset()
			require.NoError(t, d.invite())

			script := strings.Join(printedCommand.FindAllString(printed.String(), -1), "\n")
			shell := exec.CommandContext(ctx, "sh", "-ex", "-c", script)
			shell.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
			output, err := shell.CombinedOutput()
			require.NoError(t, err, string(output))
			assert.Regexp(t, `(?m)workers +iso +ok`, string(output))
			assert.Regexp(t, `(?m)workers +temporal +ok`, string(output))
			assert.Regexp(t, `(?m)^validate +`, string(output))
		})
	}
}
