package lifecycle

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

const (
	// mostVMs is the largest maxSize that the CRD accepts.
	mostVMs = 2000
	// etcdRequestLimit is the default of etcd's --max-request-bytes.
	etcdRequestLimit = 1536 << 10
)

func longestPrefix(pool *poolResource) { pool.Spec.Template.NamePrefix = strings.Repeat("v", 58) }

func (w *world) sizeOf(value any) int {
	w.t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(w.t, err)
	return len(encoded)
}

// The entry is one that the product has written, so a field that is added to it counts.
func TestTheStatusOfAFullPoolFitsIntoEtcd(t *testing.T) {
	run(t, func(w *world) {
		w.node(longestPrefix)
		full := w.pool().DeepCopy()
		entry := full.Status.OwnedVMs[0]
		longestLabel := strings.Repeat("n", validation.DNS1123LabelMaxLength)
		entry.AgentRef.Namespace = longestLabel
		entry.MachineRef.Namespace = longestLabel
		entry.MachineRef.Name = longestLabel
		full.Status.OwnedVMs = slices.Repeat([]v1alpha1.VMStatus{entry}, mostVMs)

		assert.Less(t, w.sizeOf(full), etcdRequestLimit)
	})
}

func TestAPlanForAFullPoolIsShownInBrief(t *testing.T) {
	run(t, func(w *world) {
		w.scale(1)
		w.apply(observeOnly, spares(mostVMs))
		w.poolSays(v1alpha1.ConditionCapacitySatisfied, "ObserveOnly")
		assert.Contains(t, w.plannedActions(), v1alpha1.ActionCreateVM)
		assert.Less(t, w.sizeOf(w.pool().Status), 16<<10)
		w.requireNoVMMade()
	})
}

func TestAHugeLabelIsRefusedInAShortMessage(t *testing.T) {
	run(t, func(w *world) {
		w.scale(1)
		w.apply(func(pool *poolResource) { pool.Spec.Agent.Labels["notes"] = strings.Repeat("x", 500<<10) })
		w.requireRefusal(v1alpha1.ConditionDemandFound, "InvalidLabels", `spec.agent.labels: "notes"`, "correct it")
		assert.Less(t, w.sizeOf(w.pool().Status), 16<<10)
	})
}

// The API server in memory validates nothing, so the test applies the real one's rules.
func TestTheLongestNamesGiveValidLabelsAndHostnames(t *testing.T) {
	// A label value is cut at 63 characters, and these names have a dot or a hyphen wherever that may be.
	longPool := strings.Repeat("p.", 126) + "p"
	longRecord := strings.Repeat("r-", 126) + "r"
	run(t, func(w *world) {
		pool := newPool(poolName, longestPrefix)
		pool.Name = longPool
		pool.Spec.VSphere.AntiAffinity = true
		w.create(pool)
		w.scale(2)
		w.settle()
		byHand := recordByHand(longRecord)
		byHand.Spec.PoolRef.Name = longPool
		w.create(byHand)
		w.settle()
		w.requireAtRest(2, 1)
		w.says(find[*poolResource](w, longPool).Status.Conditions, v1alpha1.ConditionReady, "Ready")
		assert.Len(t, w.cloud.KeptApart(hub.VSphere.ViewPool(pool).Key()), 3)
		for _, member := range w.members() {
			assert.Empty(t, validation.IsDNS1123Subdomain(member.Name))
			assert.Empty(t, metavalidation.ValidateLabels(member.Labels, nil))
		}
		for _, agent := range w.agents() {
			assert.Empty(t, validation.IsDNS1123Label(agent.Spec.Hostname))
			assert.Empty(t, metavalidation.ValidateLabels(agent.Labels, nil))
		}

		w.scale(0)
		w.api.Delete(pool)
		w.settle()
		assert.Nil(t, find[*poolResource](w, longPool))
		w.requireAtRest(0, 0)
	})
}
