package observe

import (
	"fmt"
	"math/rand/v2"
	"testing"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
)

// filedHub is a hub whose pools are all in one namespace, and all filed.
type filedHub struct {
	t         *testing.T
	server    *memory.Server
	cache     client.Reader
	directory Directory
	pools     []*hub.Pool
}

func newFiledHub(t *testing.T) *filedHub {
	server, err := memory.NewServer()
	require.NoError(t, err)
	return &filedHub{t: t, server: server, cache: server.Clients().Cache}
}

func (h *filedHub) add(labels map[string]string, selector *metav1.LabelSelector) {
	name := metav1.ObjectMeta{Namespace: "clusters", Name: fmt.Sprint("pool-", len(h.pools))}
	nodePool := &hypershift.NodePool{ObjectMeta: name}
	nodePool.Spec.Platform.Agent = &hypershift.AgentNodePoolPlatform{AgentLabelSelector: selector}
	resource := &v1alpha1.VsphereAgentPool{ObjectMeta: name}
	resource.Spec.NodePoolRef.Name = name.Name
	resource.Spec.Agent.Labels = labels
	require.NoError(h.t, h.server.Create(nodePool))
	require.NoError(h.t, h.server.Create(resource))
	pool := hub.VSphere.ViewPool(resource)
	h.pools = append(h.pools, pool)
	_, err := h.directory.Refresh(h.t.Context(), h.cache, pool.Key())
	require.NoError(h.t, err)
}

func (h *filedHub) neighboursOf(pool *hub.Pool) (*World, []*hub.Pool) {
	world, err := Read(h.t.Context(), h.cache, pool)
	require.NoError(h.t, err)
	neighbours, err := h.directory.neighbours(h.t.Context(), h.cache, world)
	require.NoError(h.t, err)
	return world, neighbours
}

func (h *filedHub) overlapAmong(world *World, pools []*hub.Pool) []string {
	overlapping, err := world.Overlapping(h.t.Context(), h.cache, pools)
	require.NoError(h.t, err)
	var names []string
	for _, pool := range overlapping {
		names = append(names, pool.Name)
	}
	return names
}

func TestTheDirectoryFindsEveryOverlapThatAFullScanDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 1))
	someLabels := func() map[string]string {
		labels := map[string]string{}
		for range random.IntN(4) {
			labels[fmt.Sprint("key", random.IntN(3))] = fmt.Sprint(random.IntN(3))
		}
		return labels
	}
	expressions := [][]metav1.LabelSelectorRequirement{
		nil, nil,
		{{Key: "key0", Operator: metav1.LabelSelectorOpIn, Values: []string{"0", "1"}}},
		{{Key: "key1", Operator: metav1.LabelSelectorOpIn, Values: []string{"2"}}},
		{{Key: "key2", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"0"}}},
		{{Key: "inventory.agent-install.openshift.io/cpu", Operator: metav1.LabelSelectorOpIn, Values: []string{"x86"}}},
	}
	h := newFiledHub(t)
	for range 60 {
		h.add(someLabels(), &metav1.LabelSelector{MatchLabels: someLabels(), MatchExpressions: expressions[random.IntN(len(expressions))]})
	}

	overlaps := 0
	for _, pool := range h.pools {
		world, neighbours := h.neighboursOf(pool)
		want := h.overlapAmong(world, h.pools)
		assert.Equal(t, want, h.overlapAmong(world, neighbours), pool.Name)
		overlaps += len(want)
	}
	assert.Positive(t, overlaps)
}

func TestPoolsThatShareANamespaceAndALabelAreNotComparedWithEachOther(t *testing.T) {
	h := newFiledHub(t)
	for i := range 200 {
		labels := map[string]string{"env": "production", "pool": fmt.Sprint(i)}
		h.add(labels, &metav1.LabelSelector{MatchLabels: labels})
	}
	for _, pool := range h.pools {
		_, neighbours := h.neighboursOf(pool)
		// When the first pool was filed, nothing told its two labels apart.
		assert.LessOrEqual(t, len(neighbours), 1, pool.Name)
	}

	agent := &hub.Agent{ObjectMeta: metav1.ObjectMeta{Namespace: "clusters", Labels: map[string]string{"env": "production", "pool": "7"}}}
	assert.Equal(t, []hub.PoolKey{h.pools[7].Key()}, h.directory.Wanting(agent))
}

func TestPoolsThatOnlyCountTheSameAgentsAreNoNeighbours(t *testing.T) {
	h := newFiledHub(t)
	shared := map[string]string{"env": "production"}
	for i := range 50 {
		h.add(shared, &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelPool: fmt.Sprint("clusters.pool-", i)}})
	}
	for _, pool := range h.pools {
		_, neighbours := h.neighboursOf(pool)
		assert.Empty(t, neighbours, pool.Name)
	}

	agent := &hub.Agent{ObjectMeta: metav1.ObjectMeta{Namespace: "clusters", Labels: shared}}
	assert.Empty(t, h.directory.Wanting(agent))
	assert.Len(t, h.directory.Counting(agent), len(h.pools))
}
