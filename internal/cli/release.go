package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
)

type releaser struct {
	hubAccess
	wait   waitFlags
	output format
}

type releaseResult struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Done bool   `json:"done"`
	// VMKept says that a policy leaves the VM on its platform.
	VMKept bool `json:"vmKept"`
}

func releaseCommand() *cobra.Command {
	r := &releaser{}
	cmd := &cobra.Command{
		Use:               "release VM",
		Short:             "Remove a VM that no Machine uses",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: r.completeName(recordResource),
		RunE:              r.run,
	}
	r.bind(cmd)
	r.wait.bind(cmd, 15*time.Minute)
	r.output.bind(cmd)
	return cmd
}

func (r *releaser) run(cmd *cobra.Command, args []string) error {
	if err := r.connect(); err != nil {
		return err
	}
	ctx := cmd.Context()
	record, err := r.find(ctx, parseKinded(args[0]))
	if err != nil {
		return err
	}
	name := recordResource.label(record.Kind, record.Name)
	world, err := r.world(ctx, record.PoolKey())
	if err != nil {
		return fmt.Errorf("reading the pool of %s: %w", name, err)
	}
	if err := checkMayAct(world); err != nil {
		return fmt.Errorf("%s was not released: %w", name, err)
	}
	// This only gives an early answer. The worker checks again, behind a fence, before it destroys anything.
	if err := refuseInUse(ctx, r.client, world, record); err != nil {
		return err
	}
	err = r.client.Delete(ctx, record.Object, client.Preconditions{UID: &record.UID})
	if client.IgnoreNotFound(err) != nil {
		return hubError(err)
	}
	poolKeepsVMs := world.Limits(time.Now()).KeepsVMs()
	result := releaseResult{Kind: record.Kind.Member, Name: record.Name, Done: r.wait.enabled, VMKept: poolKeepsVMs || record.Retained}
	summary := name + " is being released"
	if r.wait.enabled {
		if err := r.wait.until(ctx, func() (string, error) { return r.pending(ctx, record) }); err != nil {
			return err
		}
		summary = name + " is released"
	}
	switch product := platforms[record.Kind].product; {
	case poolKeepsVMs:
		summary += "; the pool's cleanupPolicy leaves its VM in " + product
	case record.Retained:
		summary += "; its VM stays in " + product + ", as it would have under agent-forge-operator"
	}
	return r.output.print(cmd.OutOrStdout(), result, func(table io.Writer) { row(table, summary) })
}

func (r *releaser) find(ctx context.Context, typed kindedName) (*hub.Member, error) {
	records, withheld, err := readRecords(ctx, r.client, typed.kind, r.scope())
	if err != nil {
		return nil, err
	}
	found := recordsCalled(records, typed.name)
	switch len(found) {
	case 0:
		return nil, exitf(exitNotFound, "there is no VM %s in the namespace %s%s; `poolforge status -A` lists them",
			typed.label(recordResource), r.namespace, withoutReading(recordResource.plurals(withheld)))
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, record := range found {
		choices = append(choices, recordResource.qualified(record.Kind, record.Name))
	}
	return nil, exitf(exitUsage, "several VMs are called %s; give one of: %s", typed.name, strings.Join(choices, ", "))
}

// recordsCalled takes the name of a record, else that of its VM or what else identifies that.
func recordsCalled(records []*hub.Member, name string) []*hub.Member {
	var byName, byVM []*hub.Member
	for _, record := range records {
		if record.Name == name {
			byName = append(byName, record)
		} else if record.VMName() == name || isIdentifiedBy(record, name) {
			byVM = append(byVM, record)
		}
	}
	if len(byName) > 0 {
		return byName
	}
	return byVM
}

// refuseInUse asks the planner's rule whether the VM is in use. No other hold is a reason to refuse the request.
func refuseInUse(ctx context.Context, live client.Client, world *observe.World, member *hub.Member) error {
	clients := hub.Clients{Live: live}
	usage, err := clients.LiveUsage(ctx, world.Host(member))
	if err != nil {
		return hubError(fmt.Errorf("cannot tell whether %s is in use: %w", member.Name, err))
	}
	vm := world.VM(member, usage)
	if plan.Holds(plan.Policy{}, &vm).Any(plan.HoldInUse) {
		return explainUse(member, usage)
	}
	return nil
}

// explainUse says what has a VM that is in use, and how to free it.
func explainUse(member *hub.Member, usage hub.Usage) error {
	agent := cmp.Or(usage.Elsewhere, usage.Agent)
	switch {
	case usage.Machine != nil:
		return fmt.Errorf("%s is in use by the Machine %s; scale the NodePool down or delete that Machine, and the VM follows", member.Name, usage.Machine.Key)
	case agent != nil && agent.Bound():
		return fmt.Errorf("%s is in use: its Agent %s is bound; unbind that first", member.Name, client.ObjectKeyFromObject(agent))
	}
	return fmt.Errorf("%s may be in use: its host was last seen in a cluster; if it is in none now, annotate the %s with %s=true first",
		member.Name, member.Kind.Member, v1alpha1.AnnotationNotInUse)
}

// pending says what the release of a deleted record still waits for. It returns nothing once the record is gone.
func (r *releaser) pending(ctx context.Context, deleted *hub.Member) (string, error) {
	record, err := deleted.Kind.GetMember(ctx, r.client, client.ObjectKeyFromObject(deleted.Object))
	if err != nil || record == nil || record.UID != deleted.UID {
		return "", hubError(err)
	}
	if record.Status.VM.Phase == v1alpha1.PhaseBound && deleted.Status.VM.Phase != v1alpha1.PhaseBound {
		return "", fmt.Errorf("a Machine took %s first; the VM stays until that Machine is gone", record.Name)
	}
	return "it reports " + describeCondition(record.Status.Conditions, v1alpha1.ConditionReady), nil
}
