package bench

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	waitingMachines = 3
	// firstMinute is not counted, because a pool may try more often while a fault is new.
	firstMinute  = time.Minute
	brokenWindow = 3 * time.Minute
	createCall   = "soap CreateVM_Task"
)

// mistake is something that a user gets wrong in a new pool, and later corrects.
type mistake struct {
	name string
	// commit runs before the pool is created, and may edit it.
	commit  func(context.Context, *sandbox.Cluster, *v1alpha1.VsphereAgentPool) error
	correct func(context.Context, *sandbox.Cluster) error
}

var mistakes = []mistake{
	{name: wrongDatastore, commit: misnameDatastore, correct: correctDatastore},
	{name: wrongPassword, commit: mistypePassword, correct: correctPassword},
}

func misnameDatastore(_ context.Context, _ *sandbox.Cluster, pool *v1alpha1.VsphereAgentPool) error {
	pool.Spec.VSphere.DatastoreCluster = ""
	pool.Spec.VSphere.Datastore = "no-such-datastore"
	return nil
}

func correctDatastore(ctx context.Context, c *sandbox.Cluster) error {
	return c.EditPool(ctx, func(pool *v1alpha1.VsphereAgentPool) { pool.Spec.VSphere.Datastore = vcenter.Datastore })
}

func mistypePassword(ctx context.Context, c *sandbox.Cluster, _ *v1alpha1.VsphereAgentPool) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: sandbox.SecretName}}
	return c.Hub.Patch(ctx, secret, `{"stringData":{"password":"not-the-password"}}`)
}

func correctPassword(ctx context.Context, c *sandbox.Cluster) error { return c.WriteSecret(ctx) }

// broken gives each mistake a world of its own, because Actions are counted for a whole product.
func broken(ctx context.Context, options Options, f *figures) error {
	return parallel(len(mistakes), len(mistakes), func(i int) error {
		return inWorld(ctx, options, func(w *world) error { return w.watchMistake(ctx, f, mistakes[i]) })
	})
}

// watchMistake counts the Actions of a pool that cannot serve its Machines, and then times the correction.
func (w *world) watchMistake(ctx context.Context, f *figures, m mistake) error {
	c, err := w.brokenPool(ctx, m)
	if err != nil {
		return err
	}
	if err := pause(ctx, firstMinute); err != nil {
		return err
	}
	from := w.product.Now()
	if err := pause(ctx, brokenWindow); err != nil {
		return err
	}
	actions, err := w.actionsSince(ctx, f, m.name+": Actions in the window", from)
	if err != nil {
		return err
	}
	// Silence is worth nothing unless the pool has met the mistake and says so.
	if err := awaitCondition(ctx, c, v1alpha1.ConditionReady, metav1.ConditionFalse); err != nil {
		return err
	}
	if w.vcenter.Count(vcenter.Create) > 0 {
		return fmt.Errorf("%s: VMs were created before the correction", m.name)
	}
	f.add(m.name+actionsPerMinute, actions/brokenWindow.Minutes())

	creates := w.vcenter.Calls()[createCall]
	start := time.Now()
	if err := m.correct(ctx, c); err != nil {
		return err
	}
	if err := await(ctx, "a VM is asked for", func() bool { return w.vcenter.Calls()[createCall] > creates }); err != nil {
		return err
	}
	f.add(m.name+untilActedOn, time.Since(start).Seconds())
	return awaitNodes(ctx, c, waitingMachines)
}

func (w *world) brokenPool(ctx context.Context, m mistake) (*sandbox.Cluster, error) {
	c, err := w.hub.NewCluster(ctx, w.vcenter, sandbox.ClusterOptions{})
	if err != nil {
		return nil, err
	}
	pool := c.NewPool()
	if err := m.commit(ctx, c, pool); err != nil {
		return nil, err
	}
	if err := c.Scale(ctx, waitingMachines); err != nil {
		return nil, err
	}
	if err := await(ctx, "the Machines wait", func() bool { return len(c.AgentMachines()) == waitingMachines }); err != nil {
		return nil, err
	}
	return c, w.hub.Client.Create(ctx, pool)
}
