package standin

import (
	"net/http"
)

// noLimit is how all three services write that there is none.
const noLimit = -1

func (c *Cloud) routeQuotas() {
	c.route("GET "+computeRoot+"/limits", c.showComputeQuota)
	c.route("GET "+volumeRoot+"/os-quota-sets/"+ProjectID, c.showVolumeQuota)
	c.route("GET "+networkRoot+"/quotas/"+ProjectID+"/details", func(*request) reply {
		return answer(http.StatusOK, "quota", object{"port": object{"limit": c.limitOn("ports"), "used": len(c.ports), "reserved": 0}})
	})
}

func (c *Cloud) limitOn(resource string) int {
	limit, limited := c.settings.Quota[resource]
	if !limited {
		return noLimit
	}
	return limit
}

func (c *Cloud) showComputeQuota(*request) reply {
	var cores, ram int
	for _, s := range c.servers {
		cores += flavors[s.Flavor]["vcpus"].(int)
		ram += flavors[s.Flavor]["ram"].(int)
	}
	return answer(http.StatusOK, "limits", object{"rate": []object{}, "absolute": object{
		"maxTotalInstances": c.limitOn("servers"), "totalInstancesUsed": len(c.servers),
		"maxTotalCores": c.limitOn("cores"), "totalCoresUsed": cores,
		"maxTotalRAMSize": noLimit, "totalRAMUsed": ram,
	}})
}

// showVolumeQuota gives bare numbers unless it is asked for the usage, as Cinder does.
func (c *Cloud) showVolumeQuota(r *request) reply {
	entry := func(limit, used int) any {
		if r.URL.Query().Get("usage") != "true" {
			return limit
		}
		return object{"limit": limit, "in_use": used, "reserved": 0}
	}
	gigabytes := 0
	for _, v := range c.volumes {
		gigabytes += v.Size
	}
	return answer(http.StatusOK, "quota_set", object{
		"id": ProjectID, "volumes": entry(c.limitOn("volumes"), len(c.volumes)), "gigabytes": entry(noLimit, gigabytes),
	})
}
