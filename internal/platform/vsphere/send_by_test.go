package vsphere_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

// slowGate stands for an API server that takes its time over the login Lease.
type slowGate struct{ delay time.Duration }

func (g *slowGate) Try(_ context.Context, _ vsphere.Credentials, login func() error) error {
	time.Sleep(g.delay)
	return login()
}

func TestCreateIsNotSentAgainAfterALoginThatOutlastsSendBy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	creds, err := vsphere.ParseCredentials(secretData(s.VCenter))
	require.NoError(t, err)
	gate := &slowGate{}
	sessions := vsphere.NewSessions(gate, 1)
	t.Cleanup(sessions.Close)
	s.session = sessions.Get("slow", creds)
	found, err := s.resolve()
	require.NoError(t, err)
	placement := found.Placement("")
	spec, err := s.session.BuildSpec(t.Context(), placement, vsphere.NewVM{Name: "late", ISO: isoOf(found)})
	require.NoError(t, err)
	s.must(s.ExpireSOAPSessions(t.Context()))
	gate.delay = time.Second

	_, err = s.session.Create(t.Context(), spec, placement.ExistingFolder(), time.Now().Add(gate.delay/2), func(string) {})

	assertProblem(t, err, "CreateDelayed")
	assert.Empty(t, s.VMs())
}
