package temporalproxy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheHealthCheckCanBeExcused(t *testing.T) {
	var p Proxy
	require.Error(t, p.admit(healthCheck, nil))

	p.AllowHealthCheck()
	require.NoError(t, p.admit(healthCheck, nil))
	require.Error(t, p.admit(workflowService+"ListNamespaces", nil))
}
