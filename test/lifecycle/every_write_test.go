package lifecycle

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// mishap is what happens to the product when one of its writes has taken effect.
type mishap string

const (
	// losesReply fails the write, and lets the product carry on.
	losesReply mishap = "lost reply"
	// crashes also fails everything after the write, until a restart.
	crashes mishap = "crash"
)

var errNoReply = errors.New("the connection broke")

// saboteur sees each write to the API server and the platform, and strikes after one of them.
type saboteur struct {
	world    *world
	isTarget func(write string) bool
	mishap   mishap

	writes       []string
	struck, dead bool
}

func (w *world) sabotage(isTarget func(write string) bool, what mishap) *saboteur {
	s := &saboteur{world: w, isTarget: isTarget, mishap: what}
	w.api.Before = func(memory.Request) error { return s.refuseIfDead() }
	w.cloud.Before = func(fake.Call) error { return s.refuseIfDead() }
	w.api.After = func(request memory.Request) error { return s.wrote(request.Verb + " " + request.Kind) }
	watchForHarm := w.cloud.After
	w.cloud.After = func(call fake.Call) error { return errors.Join(watchForHarm(call), s.wrote("platform "+call.Method)) }
	return s
}

func (s *saboteur) refuseIfDead() error {
	if s.dead {
		return errNoReply
	}
	return nil
}

func (s *saboteur) wrote(write string) error {
	s.writes = append(s.writes, write)
	if s.struck || !s.isTarget(write) {
		return nil
	}
	s.struck = true
	s.dead = s.mishap == crashes
	return errNoReply
}

// restart replaces a product that has crashed with one that remembers nothing.
func (s *saboteur) restart() {
	if s.dead {
		s.world.product = newProduct(s.world)
		s.dead = false
	}
}

// settle lets the world come to rest, with a restart if the product crashes on the way.
func (s *saboteur) settle() {
	s.world.t.Helper()
	s.world.settle()
	if s.dead {
		s.restart()
		s.world.settle()
	}
}

// live takes a pool through its whole life, and requires the exact outcome of each stage.
func (s *saboteur) live() {
	w := s.world
	w.hub.holdInstall = true
	w.create(newPool(poolName, ejectAfterInstall, func(pool *poolResource) { pool.Spec.VSphere.AntiAffinity = true }))
	key := hub.VSphere.ViewPool(w.pool()).Key()
	s.settle()
	w.requireReady()

	w.scale(1)
	s.settle()
	node := w.onlyVMIn(v1alpha1.PhaseBound)
	require.Same(w.t, node, w.onlyVM())
	require.True(w.t, node.Prepared)
	require.Equal(w.t, node.Name, w.agentOf(node).Spec.Hostname)
	require.Equal(w.t, string(w.memberOf(node).UID), node.Marker.UID)
	require.True(w.t, meta.IsStatusConditionTrue(w.memberOf(node).Status.Conditions, v1alpha1.ConditionAgentApproved))
	require.Equal(w.t, []string{node.ID}, w.cloud.KeptApart(key))

	w.hub.holdInstall = false
	s.settle()
	// An ejection that seems to have failed is tried again after a back-off.
	w.pass(time.Minute)
	w.memberSays(node, v1alpha1.ConditionISOEjected, "Ejected")
	require.Empty(w.t, node.Image)

	w.edit(spares(1))
	s.settle()
	w.requireAtRest(1, 1)
	w.publishNewISO()
	s.settle()
	w.requireAtRest(1, 1)
	require.Equal(w.t, w.pool().Status.ISO.Path, w.onlyVMIn(v1alpha1.PhaseAvailable).Image)
	w.edit(spares(0))
	s.settle()
	w.requireAtRest(1, 0)
	w.requireReady()

	w.hub.holdDrain = true
	w.scale(0)
	s.settle()
	require.False(w.t, w.agentOf(node).Spec.Approved)
	w.requireRunning(node)

	volume := w.cloud.AttachVolume(node)
	w.hub.holdDrain = false
	s.settle()
	w.requireAtRest(0, 0)
	require.True(w.t, node.Disks[0].Erased)
	require.False(w.t, volume.Erased)

	w.api.Delete(w.pool())
	s.settle()
	w.requireNothingLeft()
	require.Empty(w.t, w.cloud.KeptApart(key))
	require.Equal(w.t, 3, w.cloud.Count("Create"))
}

// nthWrite returns a test that holds for one write, counted from zero.
func nthWrite(n int) func(string) bool {
	seen := 0
	return func(string) bool {
		seen++
		return seen == n+1
	}
}

// TestAMishapAfterEveryWrite learns the writes of a pool's life from a clean run, and then repeats that life with a
// lost reply and with a crash at each of them.
func TestAMishapAfterEveryWrite(t *testing.T) {
	var writes []string
	run(t, func(w *world) {
		clean := w.sabotage(func(string) bool { return false }, losesReply)
		clean.live()
		writes = clean.writes
	})
	require.Subset(t, writes, []string{
		"create VsphereAgent", "status VsphereAgent", "delete VsphereAgent", "update Agent", "delete Agent", "update VsphereAgentPool",
		"platform Create", "platform Prepare", "platform PowerOn", "platform Eject", "platform PowerOff", "platform Destroy",
		"platform KeepApart", "platform PutImage", "platform RemoveImage",
	})
	for n, write := range writes {
		for _, what := range []mishap{losesReply, crashes} {
			t.Run(fmt.Sprintf("%s after %d %s", what, n, write), func(t *testing.T) {
				run(t, func(w *world) {
					s := w.sabotage(nthWrite(n), what)
					s.live()
					require.True(t, s.struck)
					require.Equal(t, writes[:n+1], s.writes[:n+1], "the life should be the clean one up to the mishap")
				})
			})
		}
	}
}
