package hub

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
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
		err = c.writeFences(ctx, usage.OwnAgents())
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return usage, err
		}
	}
	return Usage{}, errors.New("the Agent keeps changing, so it cannot be fenced; see what writes to it")
}

func (c *Clients) writeFences(ctx context.Context, agents []*Agent) error {
	for _, seen := range agents {
		if seen.Fenced() && !seen.Spec.Approved {
			continue
		}
		fenced := seen.DeepCopy()
		fenced.SetFence()
		if err := c.Live.Patch(ctx, fenced, guardedPatch(seen)); err != nil {
			return err
		}
	}
	return nil
}

// SetFence edits an unbound Agent so that no Machine can take it. The label holds even where an InfraEnv approves it again.
func (a *Agent) SetFence() {
	a.Unapprove()
	metav1.SetMetaDataLabel(&a.ObjectMeta, LabelMachineRef, Fence)
}

// Unapprove withdraws the approval. It notes if the Agent was free until now, because a bind may then have come and
// gone, and the proof before a destroy must look harder.
func (a *Agent) Unapprove() {
	if a.mayHaveBeenFree() {
		metav1.SetMetaDataAnnotation(&a.ObjectMeta, v1alpha1.AnnotationWasFree, "true")
	}
	a.Spec.Approved = false
}

// mayHaveBeenFree reports whether the Agent is, or was, approved while in no cluster.
func (a *Agent) mayHaveBeenFree() bool {
	_, noted := a.Annotations[v1alpha1.AnnotationWasFree]
	return (a.Spec.Approved || noted) && !a.Bound() && !a.stillNode()
}
