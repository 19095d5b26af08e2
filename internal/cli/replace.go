package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
)

type replacer struct {
	hubAccess
	wait   waitFlags
	output format
}

type replaceResult struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Machine   string `json:"machine,omitempty"`
	Done      bool   `json:"done"`
}

func replaceCommand() *cobra.Command {
	r := &replacer{}
	cmd := &cobra.Command{
		Use:               "replace VM|MACHINE|NODE",
		Short:             "Make a new VM, and then drain and remove a node",
		Example:           "  poolforge replace demo-worker-7k2m -n clusters\n  poolforge replace node/demo-worker-7k2m.example.com -A --wait=false",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: r.completeName(recordResource),
		RunE:              r.run,
	}
	r.bind(cmd)
	r.bindAllNamespaces(cmd)
	// This covers a boot, a drain and an installation.
	r.wait.bind(cmd, 2*time.Hour)
	r.output.bind(cmd)
	return cmd
}

func (r *replacer) run(cmd *cobra.Command, args []string) error {
	typed, err := parseName(args[0])
	if err != nil {
		return err
	}
	if err := r.connect(); err != nil {
		return err
	}
	ctx := cmd.Context()
	vm, err := findVM(ctx, r.client, r.scope(), typed)
	if err != nil {
		return err
	}
	name := recordResource.label(vm.Kind, vm.Name)
	world, err := r.world(ctx, vm.PoolKey())
	if err != nil {
		return fmt.Errorf("reading the pool of %s: %w", name, err)
	}
	if err := replaceObstacle(world, vm); err != nil {
		return fmt.Errorf("%s is not replaced: %w", name, err)
	}
	_, err = vm.PatchMetadata(ctx, r.client, func(member *hub.Member) {
		metav1.SetMetaDataAnnotation(member.ObjectMeta, v1alpha1.AnnotationReplace, "true")
	})
	if err != nil {
		return hubError(err)
	}

	result := replaceResult{Kind: vm.Kind.Member, Namespace: vm.Namespace, Name: vm.Name, Machine: vm.pair.Key.Name, Done: r.wait.enabled}
	summary := name + " is being replaced"
	if r.wait.enabled {
		if err := r.follow(cmd, vm); err != nil {
			return fmt.Errorf("%w\nTo withdraw it: kubectl annotate -n %s %s %s %s-", err, vm.Namespace, vm.Kind.MemberShortName, vm.Name, v1alpha1.AnnotationReplace)
		}
		summary = name + " is replaced"
	}
	return r.output.print(cmd.OutOrStdout(), result, func(table io.Writer) { row(table, summary) })
}

// replaceObstacle says why the pool would not replace a VM. This only gives an early answer, and the pool decides.
func replaceObstacle(world *observe.World, vm knownVM) error {
	if err := checkMayAct(world); err != nil {
		return err
	}
	usage := hub.Usage{Agent: vm.agent}
	if vm.pair.Machine != nil {
		usage.Machine = &vm.pair
	}
	facts := world.VM(vm.Member, usage)
	exemption := facts.Exemption(v1alpha1.CauseRequested)
	switch {
	case world.Pool.DeletionTimestamp != nil:
		return errors.New("the pool is being deleted")
	case world.Limits(time.Now()).Retain:
		return errors.New("a retained VM would be bound again; set the pool's spec.cleanupPolicy to Delete")
	case facts.DoNotDisrupt:
		return errors.New(exemption + "; remove that from its record and its Machine first")
	case facts.Phase == v1alpha1.PhaseBound && usage.Machine == nil:
		return errors.New("it is in use, but its Machine is gone or cannot be read; see `poolforge describe`")
	case exemption != "":
		return errors.New(exemption + "; use `poolforge release`, or delete its Machine")
	case facts.Phase == v1alpha1.PhaseOrphaned:
		return errors.New("it has failed, and the pool has replaced it by itself; `poolforge release` removes it now")
	}
	return nil
}

// follow prints each step until the VM is gone and its successor is a ready node.
func (r *replacer) follow(cmd *cobra.Command, vm knownVM) error {
	shown := ""
	return r.wait.until(cmd.Context(), func() (string, error) {
		pending, err := r.pending(cmd.Context(), vm)
		if pending != "" && pending != shown {
			cmd.PrintErrln(printable(pending))
			shown = pending
		}
		return pending, err
	})
}

// pending says what the replacement waits for. The pool is read last, because it records a retirement before the VM can go.
func (r *replacer) pending(ctx context.Context, asked knownVM) (string, error) {
	record, err := asked.Kind.GetMember(ctx, r.client, client.ObjectKeyFromObject(asked.Object))
	if err != nil {
		return "", hubError(err)
	}
	world, err := r.world(ctx, asked.PoolKey())
	if err != nil {
		return "", err
	}
	status := world.Pool.Status
	isRetired := slices.ContainsFunc(status.Rollout.Replacing, func(node v1alpha1.Replacement) bool { return node.VM == asked.Name })
	isGone := record == nil || record.UID != asked.UID
	rollout := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionRollingOut)
	switch {
	case isGone && !isRetired:
		return "", nil
	case isGone:
		return "the VM is gone; waiting for its successor to be a ready node", nil
	case isRetired || plan.GivenUp(record.Status.VM.Phase):
		return "the VM is being removed: " + describeCondition(record.Status.Conditions, v1alpha1.ConditionReady), nil
	case !hub.Marked(record, v1alpha1.AnnotationReplace):
		return "", errors.New("someone has withdrawn the request")
	case rollout != nil && needsPerson(rollout.Reason, record, status.Rollout):
		return "", fmt.Errorf("%s: %s; the request stands", rollout.Reason, rollout.Message)
	case rollout != nil && record.Status.VM.Phase == v1alpha1.PhaseBound:
		return rollout.Message, nil
	}
	return "waiting for a replacement; the pool reports " + describeCondition(status.Conditions, v1alpha1.ConditionReady), nil
}

// needsPerson reports whether the reason of the pool's rollout keeps this VM from being replaced until somebody acts.
// A spare goes without a Machine being deleted, and the template is checked for one node at a time.
func needsPerson(reason string, record *hub.Member, rollout v1alpha1.RolloutStatus) bool {
	switch reason {
	case plan.ReasonRolloutForbidden:
		return record.Status.VM.Phase == v1alpha1.PhaseBound
	case plan.ReasonTemplateRejected:
		return rollout.CheckRequest.VM == record.Name
	}
	return false
}
