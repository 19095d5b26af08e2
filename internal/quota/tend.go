package quota

import (
	"context"
	"errors"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

// Tend brings each quota's status up to date, and returns the pools whose room is not what they last planned with.
// While nothing changes it reads only the cache.
func Tend(ctx context.Context, clients *hub.Clients) ([]*hub.Pool, error) {
	all, err := scopes(ctx, clients)
	if err != nil {
		return nil, err
	}
	rooms := map[hub.PoolKey]*plan.Quota{}
	var errs []error
	for _, s := range all {
		a, err := open(ctx, clients.Cache, clients.Cache, s)
		if err != nil {
			return nil, err
		}
		if !hub.Equal(a.status(), s.quota.Status) {
			_, err := update(ctx, clients, s.quota.Name, func(*account) {})
			errs = append(errs, err)
		}
		claimants := a.share()
		for _, pool := range a.pools {
			rooms[pool.Key()] = tighter(rooms[pool.Key()], a.roomOf(pool, claimants))
		}
	}

	pools, err := hub.AllPools(ctx, clients.Cache)
	var behind []*hub.Pool
	for _, pool := range pools {
		room, standing := rooms[pool.Key()], pool.Status.Quota
		if (room == nil) != (standing == nil) || (room != nil && room.Fingerprint(standing) != standing.PlannedWith) {
			behind = append(behind, pool)
		}
	}
	return behind, errors.Join(append(errs, err)...)
}
