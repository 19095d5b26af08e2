package preflight

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform/openstack"
)

func TestAQuotaIsJudgedByTheServersToCome(t *testing.T) {
	nova := func(coresUsed int64) openstack.Quota {
		return openstack.Quota{Service: "Nova", Reason: "ComputeQuotaExceeded", Limits: []openstack.Limit{
			{Name: "instances", Most: 10, Used: 2, PerServer: 1},
			{Name: "cores", Most: 20, Used: coresUsed, PerServer: 4},
		}}
	}
	for name, c := range map[string]struct {
		quota   openstack.Quota
		servers int64
		want    string
	}{
		"just enough":          {nova(8), 3, "^ok : .*room for 3 more"},
		"one short":            {nova(9), 3, `^failed ComputeQuotaExceeded: .*2 of the 3 .*raised: cores \(9 of 20 used, 4 for each server\)$`},
		"two limits too low":   {nova(8), 9, "^failed .*instances .*cores"},
		"full and not growing": {nova(20), -1, "^warning QuotaFull: .*cores"},
		"no limit":             {openstack.Quota{}, 100, "^ok : .*no limit"},
		"refused":              {openstack.Quota{Unreadable: errors.New("forbidden")}, 1, "^warning QuotaUnreadable: forbidden"},
	} {
		var r Report
		judgeQuota(&r, c.quota, c.servers)
		require.Len(t, r.Findings, 1, name)
		found := r.Findings[0]
		assert.Regexp(t, c.want, fmt.Sprintf("%s %s: %s", found.Result, found.Reason, found.Message), name)
	}
}

func TestAFlavorMustMeetTheInstallersMinimum(t *testing.T) {
	assert.NoError(t, openstack.Flavor{CPUs: 2, MemoryMiB: 8192}.Problem())
	assert.Error(t, openstack.Flavor{CPUs: 1, MemoryMiB: 8192}.Problem())
	assert.Error(t, openstack.Flavor{CPUs: 2, MemoryMiB: 8191}.Problem())
}
