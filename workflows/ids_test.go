package workflows

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/activities"
)

func poolNamed(length int) activities.PoolRef {
	return activities.PoolRef{Namespace: "clusters", Name: strings.Repeat("p", length)}
}

func TestIDsOfUpTo255CharactersStay(t *testing.T) {
	const prefix = "pool/clusters/"
	assert.Equal(t, prefix+strings.Repeat("p", 241), PoolID(poolNamed(241)))
	assert.Equal(t, prefix+strings.Repeat("p", 237)+"/iso", ISOID(poolNamed(237)))
	assert.Equal(t, prefix+strings.Repeat("p", 230)+"/vm/release", VMID(poolNamed(230), "vm", KindRelease))
}

func TestLongerIDsFitAndStayDistinct(t *testing.T) {
	seen := map[string]bool{}
	for length := 225; length <= 253; length++ {
		pool := poolNamed(length)
		ids := []string{PoolID(pool), ISOID(pool)}
		for _, vm := range []string{"vm", "a" + strings.Repeat("v", 252), "b" + strings.Repeat("v", 252)} {
			ids = append(ids, VMID(pool, vm, KindProvision), VMID(pool, vm, KindApprove), VMID(pool, vm, KindRelease))
		}
		for _, id := range ids {
			assert.LessOrEqual(t, len(id), 255)
			assert.False(t, seen[id], "%s is not unique", id)
			seen[id] = true
		}
	}
}

// Running workflows are found by their IDs, so the shortened form must never change.
func TestShortenedFormIsFixed(t *testing.T) {
	want := "pool/clusters/" + strings.Repeat("p", 143) + "~a33ca61a976d67a5~" + strings.Repeat("p", 69) + "/vm/release"
	assert.Equal(t, want, VMID(poolNamed(231), "vm", KindRelease))
}

func TestIDsBeginWithThePoolsKind(t *testing.T) {
	pool := activities.PoolRef{Kind: "openstack", Namespace: "demo", Name: "workers"}
	assert.Equal(t, "openstack-pool/demo/workers", PoolID(pool))
	assert.Equal(t, "openstack-pool/demo/workers/iso", ISOID(pool))
	assert.Equal(t, "openstack-pool/demo/workers/vm/release", VMID(pool, "vm", KindRelease))
}
