// Package vm is the lifecycle of one VM: create it once, approve its Agent, prove it unused, and destroy it.
// It works out which VM a record means. What is to happen to that VM it asks the package plan, and it acts through
// the package platform.
package vm

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/step"
)

// Lifecycle runs the steps of a VM's life. Each can be repeated, and shows its progress and its failures on the VM's record.
type Lifecycle struct {
	step.Env
	Turns *Turns
}

// Ref names the record of a VM. The UID keeps a late step from acting on a namesake.
type Ref struct {
	Pool hub.PoolKey
	Name string
	UID  types.UID
}

const errRecordGone = step.Stopped("the VM's record is gone")

// job is one step's work on one VM.
type job struct {
	Lifecycle
	*observe.World
	ref Ref
	// member is set by load, and kept current by write.
	member *hub.Member
	// platform and endTurn are set by takeTurn. endTurn may be called more than once.
	platform platform.Platform
	endTurn  func()
	// vmIsDown says that a release has found the VM not running, or has stopped it.
	vmIsDown bool
	// vmIsInUse says that the last proof found a Machine or a cluster using the VM.
	vmIsInUse bool
}

// work is the body of a step. It returns a note on what it did.
type work func(*job, context.Context) (string, error)

// run does a step's work, and has show put a failure on the VM's record.
func (l Lifecycle) run(ctx context.Context, ref Ref, do work, show func(*hub.Member, error)) (note string, err error) {
	j := &job{Lifecycle: l, ref: ref}
	j.World, err = l.ReadWorld(ctx, l.Hub.Cache, ref.Pool)
	if err == nil {
		note, err = do(j, ctx)
	}
	if !step.Failed(err) {
		return note, err
	}
	if showErr := j.showFailure(ctx, show, err); showErr != nil {
		log.FromContext(ctx).V(1).Info("Could not show the failure on the VM's record", "error", showErr.Error())
	}
	return "", err
}

func (j *job) showFailure(ctx context.Context, show func(*hub.Member, error), failure error) error {
	if err := j.load(ctx); err != nil {
		return err
	}
	return j.write(ctx, func(member *hub.Member) error {
		show(member, failure)
		return nil
	})
}

// load reads the VM's record from the API server.
func (j *job) load(ctx context.Context) error {
	member, err := j.ref.Pool.Kind.GetMember(ctx, j.Hub.Live, j.recordKey())
	if err != nil {
		return err
	}
	if member == nil || member.UID != j.ref.UID || member.PoolKey() != j.ref.Pool {
		return errRecordGone
	}
	j.member = member
	return nil
}

// write changes the status of the VM's record. A check inside change holds at the instant of the write.
func (j *job) write(ctx context.Context, change func(*hub.Member) error) (err error) {
	j.member, err = j.Status.VM(ctx, j.member, change)
	if apierrors.IsNotFound(err) {
		return errRecordGone
	}
	return err
}

// takeTurn waits for a turn at the platform. The wait can be long, so it then reads the pool and the record again.
func (j *job) takeTurn(ctx context.Context, pools client.Reader, kind plan.TaskKind) (err error) {
	j.platform, err = j.Open(ctx, j.Pool)
	if err != nil {
		return err
	}
	// The cache will do to choose the queue. A record that it lacks is new, and so not stuck.
	cached, err := j.ref.Pool.Kind.GetMember(ctx, j.Hub.Cache, j.recordKey())
	if err != nil {
		return err
	}
	queue := Queue{Kind: j.Pool.Kind, Server: j.platform.Server(), Stuck: cached != nil && j.facts(cached).Stuck(kind)}
	j.endTurn, err = j.Turns.Take(ctx, queue, j.ref.Pool, j.policy().MaxConcurrent)
	if err != nil {
		return err
	}
	opened := j.Pool.Generation
	err = j.reload(ctx, pools)
	// A platform makes its VMs from the spec that it was opened with.
	if err == nil && j.Pool.Generation != opened {
		j.platform, err = j.Open(ctx, j.Pool)
	}
	if err != nil {
		j.endTurn()
	}
	return err
}

func (j *job) recordKey() types.NamespacedName {
	return types.NamespacedName{Namespace: j.ref.Pool.Namespace, Name: j.ref.Name}
}

func (j *job) reload(ctx context.Context, pools client.Reader) error {
	world, err := j.ReadWorld(ctx, pools, j.ref.Pool)
	if err != nil {
		return err
	}
	j.World = world
	return j.load(ctx)
}

func (j *job) policy() plan.Policy { return j.Policy(j.World) }

// facts puts the record into the planner's words, for the rules that need no Agent or Machine.
func (j *job) facts(member *hub.Member) *plan.VM { return new(j.VM(member, hub.Usage{})) }

// checkWanted stops a step that would bring a VM closer to use, unless the VM is still wanted and the pool may act.
func (j *job) checkWanted(member *hub.Member) error {
	policy := j.policy()
	if !plan.Wanted(policy, j.facts(member)) {
		return step.Stopped("the VM is no longer wanted; ReleaseVM takes over")
	}
	if policy.Frozen() {
		return step.ErrFrozen
	}
	return nil
}

// ranOut reports whether a time limit has passed while the step itself goes on.
func ranOut(whole, limited context.Context) bool { return limited.Err() != nil && whole.Err() == nil }
