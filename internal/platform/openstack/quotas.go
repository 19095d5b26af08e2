package openstack

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/poolforge/poolforge/internal/platform"
)

// Quota is what one service allows the project.
type Quota struct {
	Service string
	// Reason is that of the problem that a creation has when it meets this quota.
	Reason string
	// Limits leaves out what the project has no limit on.
	Limits []Limit
	// Unreadable says why the service has not told.
	Unreadable error
}

// Limit is one number of a quota, under the service's own name for it.
type Limit struct {
	Name       string
	Most, Used int64
	// PerServer is what one of the pool's servers takes.
	PerServer int64
}

// Room is how many more servers fit. A quota can be lowered below what is in use.
func (l Limit) Room() int64 { return max(0, l.Most-l.Used) / l.PerServer }

// Quotas reads those of Nova, Cinder and Neutron. isoBytes may be zero if the ISO's size is not known.
func (i *Inspection) Quotas(ctx context.Context, flavor Flavor, isoBytes int64) ([]Quota, error) {
	p, err := i.connect(ctx)
	if err != nil {
		return nil, err
	}
	needs := volumeNeeds(p.spec, commonDiskType(p.spec), isoBytes)
	return []Quota{p.computeQuota(ctx, flavor), p.volumeUsage(ctx).quota(needs), p.networkQuota(ctx)}, nil
}

// add notes a limit that can stand in a server's way. A negative one means none.
func (q *Quota) add(limit Limit) {
	if limit.Most >= 0 && limit.PerServer > 0 {
		q.Limits = append(q.Limits, limit)
	}
}

func (p *project) computeQuota(ctx context.Context, flavor Flavor) Quota {
	quota := Quota{Service: "Nova", Reason: "Compute" + platform.QuotaSuffix}
	var document struct {
		Limits struct {
			Absolute map[string]int64 `json:"absolute"`
		} `json:"limits"`
	}
	err := closing(p.compute.Get(ctx, p.compute.ServiceURL("limits"), &document, nil))
	quota.Unreadable = explain("reading Nova's quota", err)
	add := func(name, mostKey, usedKey string, perServer int64) {
		most, limited := document.Limits.Absolute[mostKey]
		if limited {
			quota.add(Limit{Name: name, Most: most, Used: document.Limits.Absolute[usedKey], PerServer: perServer})
		}
	}
	add("instances", "maxTotalInstances", "totalInstancesUsed", 1)
	add("cores", "maxTotalCores", "totalCoresUsed", flavor.CPUs)
	add("ram", "maxTotalRAMSize", "totalRAMUsed", flavor.MemoryMiB)
	return quota
}

// usage is one entry of Cinder's or Neutron's quota. They have different words for what is in use.
type usage struct {
	Limit int64 `json:"limit"`
	InUse int64 `json:"in_use"`
	Used  int64 `json:"used"`
	// Reserved is a string in some releases of Neutron.
	Reserved json.Number `json:"reserved"`
}

// addUsages notes the entries of which a server takes something. The others have several shapes, and are not decoded.
func (q *Quota) addUsages(entries map[string]json.RawMessage, perServer map[string]int64) {
	for _, name := range slices.Sorted(maps.Keys(perServer)) {
		if entries[name] == nil {
			continue
		}
		var entry usage
		if err := json.Unmarshal(entries[name], &entry); err != nil {
			q.Unreadable = explain("reading "+q.Service+"'s quota of "+name, err)
			return
		}
		// A service that does not tell has reserved nothing.
		reserved, _ := entry.Reserved.Int64()
		q.add(Limit{Name: name, Most: entry.Limit, Used: entry.InUse + entry.Used + reserved, PerServer: perServer[name]})
	}
}

func (p *project) networkQuota(ctx context.Context) Quota {
	quota := Quota{Service: "Neutron", Reason: "Network" + platform.QuotaSuffix}
	var document struct {
		Entries map[string]json.RawMessage `json:"quota"`
	}
	err := closing(p.network.Get(ctx, p.network.ServiceURL("quotas", p.project, "details"), &document, nil))
	quota.Unreadable = explain("reading Neutron's quota", err)
	quota.addUsages(document.Entries, map[string]int64{"port": int64(1 + len(p.spec.Template.AdditionalNetworks))})
	return quota
}
