package hub

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxFenceAttempts bounds how often FenceAgent starts again because the Agent changed under it.
const maxFenceAttempts = 8

// FenceAgent reads past the caches what uses a host, and if mayRetire agrees, puts the host's Agent out of every
// Machine's reach. It returns the usage that mayRetire last saw.
//
// The write carries the resourceVersion that was judged, so either it or a competing bind conflicts. After a
// conflict everything is read again, because a bind that has been stripped shows only on its AgentMachine.
func (c *Clients) FenceAgent(ctx context.Context, host Host, mayRetire func(Usage) error) (Usage, error) {
	for range maxFenceAttempts {
		usage, err := c.LiveUsage(ctx, host)
		if err != nil {
			return Usage{}, err
		}
		if err := mayRetire(usage); err != nil {
			return usage, err
		}
		err = c.writeFence(ctx, usage.Agent)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return usage, err
		}
	}
	return Usage{}, errors.New("the Agent keeps changing, so it cannot be fenced; see what writes to it")
}

func (c *Clients) writeFence(ctx context.Context, seen *Agent) error {
	if seen == nil || (seen.Fenced() && !seen.Spec.Approved) {
		return nil
	}
	fenced := seen.DeepCopy()
	fenced.Spec.Approved = false
	metav1.SetMetaDataLabel(&fenced.ObjectMeta, LabelMachineRef, Fence)
	return c.Live.Patch(ctx, fenced, guardedPatch(seen))
}
