package preflight

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/temporalconn"
)

func TestOnlyAnExternalTemporalWithoutTLSIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		address, tls, apiKey string
		warned               bool
	}{
		{address: "temporal.example.com:7233", warned: true},
		{address: "temporal-frontend.temporal.svc:7233", warned: true},
		{address: "poolforge-temporal.example.com:7233", warned: true},
		{address: "192.0.2.7:7233", tls: "false", apiKey: "key", warned: true},
		{address: "temporal.example.com:7233", tls: "true"},
		{address: "temporal.example.com:7233", apiKey: "key"},
		{address: "LocalHost:7233"},
		{address: "[::1]:7233"},
		{address: "hub-poolforge-temporal.poolforge-system.svc:7233"},
	} {
		t.Run(c.address, func(t *testing.T) {
			t.Setenv("TEMPORAL_CONFIG_FILE", os.DevNull)
			for name, value := range map[string]string{"TEMPORAL_ADDRESS": c.address, "TEMPORAL_TLS": c.tls, "TEMPORAL_API_KEY": c.apiKey} {
				if value != "" {
					t.Setenv(name, value)
				}
			}
			options, err := temporalconn.Options()
			require.NoError(t, err)
			var r Report

			warnOfPlainTemporal(&r, options)

			assert.Equal(t, c.warned, r.Has(Warning))
		})
	}
}
