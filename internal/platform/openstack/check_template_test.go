package openstack

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

func TestAServerThatGoesFreesItsOwnSizeAndNotThatOfTheNewOne(t *testing.T) {
	old := platform.Trade{Freed: v1alpha1.VMSize{CPUs: 8, MemoryMiB: 16384, DiskBytes: 120 << 30}, Disks: 1}
	wanted := &hub.PoolSpec{Size: v1alpha1.VMSize{DiskBytes: 200 << 30}, Disks: 2}
	// A server also has a volume of 2 GiB for its ISO.
	for limit, gives := range map[Limit]int64{
		{Name: "cores", PerServer: 64}:      8,
		{Name: "ram", PerServer: 65536}:     16384,
		{Name: "gigabytes", PerServer: 202}: 122,
		{Name: "volumes", PerServer: 3}:     2,
		{Name: "instances", PerServer: 1}:   1,
	} {
		assert.Equal(t, gives, freed(limit, old, wanted), limit.Name)
	}
}
