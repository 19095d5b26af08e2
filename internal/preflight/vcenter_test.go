package preflight

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

func TestADeadISODatastoreBesideALiveOneIsOnlyAWarning(t *testing.T) {
	dead := vsphere.ISORoom{Down: problem.Config("ISODatastoreDown", "vsan2 is inaccessible")}
	var r Report
	checkISOSpace(&r, []vsphere.ISORoom{dead, {FreeBytes: 1 << 30}}, needs{isoBytes: 100 << 20})
	assert.Equal(t, []Finding{{
		Check: Space, Result: Warning, Reason: "ISODatastoreDown",
		Message: "vsan2 is inaccessible. Until then VMs are made in the other failure domains",
	}}, r.Findings)
}
