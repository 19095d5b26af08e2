package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/status"
)

var errNoInventory = errors.New("the Agent has not reported its inventory yet")

// SetUpAgent gives the VM's Agent its hostname, role, labels and approval in one write.
func (a *Activities) SetUpAgent(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.step(ctx, ref, v1alpha1.ConditionAgentApproved, func(j *job) (Outcome, error) {
		if err := j.load(ctx); err != nil {
			return Outcome{}, err
		}
		if err := j.wanted(j.va); err != nil && j.va.Status.VM.Phase != v1alpha1.PhaseBound {
			return Outcome{}, err
		}
		// The cache will do: the patch carries the resourceVersion that it saw.
		usage, err := a.Hub.CachedUsage(ctx, j.Host(j.va))
		if err != nil {
			return Outcome{}, err
		}
		agent := usage.Agent
		if agent == nil && usage.Elsewhere == nil {
			return Outcome{Waiting, "the VM has not registered an Agent yet"}, nil
		}
		reason, note := "AlreadyBound", "the Agent is bound already, and is left as it is"
		if agent != nil {
			_, err = status.Patch(ctx, a.Hub.Live, agent, func(agent *hub.Agent) error {
				switch {
				case agent.Bound():
					return nil
				case agent.Fenced() || agent.Returning() || j.va.Status.VM.MachineRef != nil:
					return halt("the Agent has served a Machine, or is being retired")
				case !j.Configure(agent, j.va):
					return errNoInventory
				}
				reason, note = "Approved", fmt.Sprintf("approved the Agent %s as %s", agent.Name, agent.Spec.Hostname)
				if !agent.Spec.Approved {
					reason, note = "LeftToPerson", fmt.Sprintf("set up the Agent %s as %s, for a person to approve", agent.Name, agent.Spec.Hostname)
				}
				return nil
			})
		}
		if errors.Is(err, errNoInventory) {
			return Outcome{Waiting, err.Error()}, nil
		} else if err != nil {
			return Outcome{}, fmt.Errorf("setting up the Agent %s: %w", agent.Name, err)
		}
		if reason != "AlreadyBound" && !status.OfVM(j.va).Holds(v1alpha1.ConditionAgentApproved) {
			metrics.TimeToAgent.Observe(time.Since(j.va.CreationTimestamp.Time).Seconds())
		}
		return Outcome{Done, note}, j.write(ctx, func(va *vmResource) error {
			status.OfVM(va).True(v1alpha1.ConditionAgentApproved, reason, note)
			return nil
		})
	})
}
