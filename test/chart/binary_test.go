package chart

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
)

func TestBinaryKnowsTheChartsFlags(t *testing.T) {
	binary, err := sandbox.Binary()
	require.NoError(t, err)
	for _, variant := range variants {
		m := render(t, values(variant))
		for _, component := range components {
			// Flags are parsed before help is printed, so an unknown flag or a bad value fails.
			args := append(pod(t, m, component).Spec.Containers[0].Args, "--help")
			require.Contains(t, run(t, binary, args...), "poolforge "+component+" [flags]")
		}
	}
}
