package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/sandbox"
)

// largeISO has three pools of one InfraEnv fetch a 1 GiB image, after a small one has warmed the process up.
func largeISO(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		if _, err := w.pools(ctx, 1); err != nil {
			return err
		}
		c, err := w.hub.NewCluster(ctx, w.vcenter, sandbox.ClusterOptions{})
		if err != nil {
			return err
		}
		c.Image.SetSize(1 << 30)
		before, err := w.read()
		if err != nil {
			return err
		}
		if err := parallel(3, 3, func(i int) error {
			pool := c.NewPoolFor(fmt.Sprint("pool-", i))
			if err := errors.Join(c.AddNodePool(ctx, pool.Name, nil), w.hub.Client.Create(ctx, pool)); err != nil {
				return err
			}
			return sandbox.Eventually(ctx, patience, func() error {
				err := w.hub.Client.Get(ctx, client.ObjectKeyFromObject(pool), pool)
				if err != nil || pool.Status.ISO.SizeBytes == 1<<30 {
					return err
				}
				return errors.New("the ISO is not there yet")
			})
		}); err != nil {
			return err
		}
		after, err := w.read()
		f.add("1 GiB ISO: until active in 3 pools (s)", time.Since(before.at).Seconds())
		f.add(isoMemory, float64(after.product.PeakRSS-before.product.RSS)/mib)
		f.add(isoDownloads, float64(c.Image.Stats().Downloads))
		return err
	})
}
