package service

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func workerConfig(t *testing.T, args ...string) *Config {
	t.Helper()
	config := &Config{Worker: true}
	flags := pflag.NewFlagSet("worker", pflag.ContinueOnError)
	config.Bind(flags)
	require.NoError(t, flags.Parse(args))
	return config
}

func TestHubIDIsOptional(t *testing.T) {
	for _, id := range []string{"", "7", "hub-east", strings.Repeat("a", 32)} {
		config := workerConfig(t, "--hub-id="+id)
		require.NoError(t, config.validate(), id)
		require.Equal(t, id, config.worker.HubID)
	}
}

func TestMalformedHubIDIsRefusedWithTheRule(t *testing.T) {
	for _, id := range []string{"East", "hub east", "hub/east", "east-", "east\n", strings.Repeat("a", 33)} {
		err := workerConfig(t, "--hub-id="+id).validate()
		require.ErrorContains(t, err, "--hub-id", id)
		require.ErrorContains(t, err, "at most 32 lower-case letters", id)
	}
}
