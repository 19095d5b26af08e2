package fake

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// StopKeepingApart deletes what keeps a pool's VMs apart, as somebody else would.
func (c *Cloud) StopKeepingApart(pool hub.PoolKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.apart, pool)
}

func (p poolView) KeepApart(ctx context.Context, spread platform.Spread) (crowded string, err error) {
	ids := slices.Sorted(maps.Keys(spread.VMs))
	if len(ids) > p.cloud.Hosts {
		crowded = fmt.Sprintf("%d VMs share %d hosts", len(ids), p.cloud.Hosts)
	}
	if spread.ReadOnly {
		if spread.Drifted != nil && p.hasDrifted(ids, spread) {
			spread.Drifted()
		}
		return crowded, nil
	}
	// Like a real platform that has looked lately, it repairs what others did only if it is told to look again.
	mustRepair := spread.Recheck && p.hasDrifted(ids, spread)
	if !spread.Changed() && !p.hubWasRenamed(ids) && !mustRepair {
		return crowded, nil
	}
	if err := spread.Record(ctx, &v1alpha1.AntiAffinityStatus{}); err != nil {
		return crowded, err
	}
	err = p.cloud.change(ctx, Call{Method: "KeepApart"}, func() error {
		p.cloud.apart[p.pool.Key()] = p.wantedApart(ids, spread.Owned)
		return nil
	})
	if err != nil {
		return crowded, err
	}
	if len(ids) == 0 {
		return crowded, spread.Record(ctx, nil)
	}
	return crowded, spread.Record(ctx, &v1alpha1.AntiAffinityStatus{Members: platform.MembersHash(ids)})
}

// hasDrifted reports whether a wish that was recorded is not met.
func (p poolView) hasDrifted(ids []string, spread platform.Spread) bool {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	return spread.Recorded != nil && !maps.Equal(p.cloud.apart[p.pool.Key()], p.wantedApart(ids, spread.Owned))
}

// hubWasRenamed reports whether any of the VMs is kept apart under another hub ID.
func (p poolView) hubWasRenamed(ids []string) bool {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	return slices.ContainsFunc(ids, func(id string) bool {
		hubID, kept := p.cloud.apart[p.pool.Key()][id]
		return kept && hubID != hub.IDOf(p.pool)
	})
}

// wantedApart has the pool's VMs, and those of pools of its name on other hubs.
func (p poolView) wantedApart(ids, owned []string) map[string]string {
	ourHub := hub.IDOf(p.pool)
	apart := map[string]string{}
	for id, hubID := range p.cloud.apart[p.pool.Key()] {
		ours := slices.Contains(owned, id) || (hubID != "" && hubID == ourHub)
		if !ours {
			apart[id] = hubID
		}
	}
	for _, id := range ids {
		apart[id] = ourHub
	}
	return apart
}
