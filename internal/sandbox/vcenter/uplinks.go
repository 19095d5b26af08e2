package vcenter

import (
	"strings"

	"github.com/vmware/govmomi/simulator"
)

// markUplinks flags the port group of each switch's uplinks, as vCenter does. The simulator only names it so.
func (v *VCenter) markUplinks() {
	for _, ref := range v.all("DistributedVirtualPortgroup") {
		inspect(v, ref, func(group *simulator.DistributedVirtualPortgroup) {
			group.Config.Uplink = new(strings.Contains(group.Name, "-DVUplinks"))
		})
	}
}
