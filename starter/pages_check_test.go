package starter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/poolforge/poolforge/activities"
)

func TestAQuietPageIsToldAgainOnceASearchAttributeIsRegistered(t *testing.T) {
	temporal := &fakeTemporal{running: map[string]string{}}
	p := newPages(&Starter{Hub: hubWith(t, memberOf("workers", "before"), memberOf("workers", "after")), Temporal: temporal})
	p.lost = make(chan event.GenericEvent, 2)
	p.attributes = []string{activities.SearchAttributeMachine}
	p.attributesAt = time.Now()
	for vm, attributes := range map[string][]string{"before": nil, "after": p.attributes} {
		id := poolID + "/" + vm + "/life"
		temporal.start(id, ourQueue)
		p.sent[id] = sentStory{identity: "a story", attributes: attributes}
	}

	require.NoError(t, p.check(t.Context()))

	require.Len(t, p.lost, 1)
	assert.Equal(t, "before", (<-p.lost).Object.GetName())
}
