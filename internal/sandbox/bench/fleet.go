package bench

import (
	"context"
)

// fleet is 0 → 5 in 100 pools at once.
func fleet(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 100)
		if err != nil {
			return err
		}
		return w.burst(ctx, f, hundredPools, clusters, 5, 0)
	})
}
