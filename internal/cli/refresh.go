package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

type refresher struct {
	hubAccess
	wait   waitFlags
	output format
}

type refreshResult struct {
	Token     string `json:"token"`
	Done      bool   `json:"done"`
	Path      string `json:"path,omitempty"`
	SHA256    string `json:"sha256,omitempty"`
	SizeBytes int64  `json:"sizeBytes,omitempty"`
}

func refreshCommand() *cobra.Command {
	r := &refresher{}
	cmd := &cobra.Command{
		Use:               "refresh-iso POOL",
		Short:             "Download a pool's discovery ISO again",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: r.completeName(poolResource),
		RunE:              r.run,
	}
	r.bind(cmd)
	r.wait.bind(cmd, 15*time.Minute)
	r.output.bind(cmd)
	return cmd
}

func (r *refresher) run(cmd *cobra.Command, args []string) error {
	if err := r.connect(); err != nil {
		return err
	}
	ctx := cmd.Context()
	key, err := r.findPool(ctx, parseKinded(args[0]))
	if err != nil {
		return err
	}
	name := poolResource.label(key.Kind, key.Name)
	world, err := r.world(ctx, key)
	if err != nil {
		return err
	}
	if err := refreshObstacle(world); err != nil {
		return fmt.Errorf("no refresh was requested: %w", err)
	}
	result := refreshResult{Token: time.Now().UTC().Format(time.RFC3339Nano)}
	_, err = world.Pool.PatchMetadata(ctx, r.client, func(pool *hub.Pool) {
		metav1.SetMetaDataAnnotation(pool.ObjectMeta, v1alpha1.AnnotationForceISORefresh, result.Token)
	})
	if err != nil {
		return hubError(err)
	}
	summary := "a refresh of the ISO of " + name + " is requested"
	if r.wait.enabled {
		active, err := r.follow(ctx, key, result.Token, &progressBar{out: cmd.ErrOrStderr()})
		if err != nil {
			return err
		}
		result = refreshResult{Token: result.Token, Done: true, Path: active.Path, SHA256: active.SHA256, SizeBytes: active.SizeBytes}
		summary = "the ISO of " + name + " is now " + active.Path
	}
	return r.output.print(cmd.OutOrStdout(), result, func(table io.Writer) { row(table, summary) })
}

// refreshObstacle says why no worker would download the pool's ISO now.
func refreshObstacle(world *observe.World) error {
	if err := checkMayAct(world); err != nil {
		return err
	}
	if world.Pool.DeletionTimestamp != nil {
		return errors.New("the pool is being deleted")
	}
	if world.Pool.AllDomainsClosed() {
		return errors.New("every failure domain is cordoned or draining, so none gets an ISO; set the state of one to Active")
	}
	return world.InfraEnvProblem()
}

// follow waits until the pool has answered the request with that token, and returns its active ISO.
func (r *refresher) follow(ctx context.Context, key hub.PoolKey, token string, bar *progressBar) (active v1alpha1.ISOStatus, err error) {
	defer bar.end()
	err = r.wait.until(ctx, func() (string, error) {
		world, err := r.world(ctx, key)
		if err != nil {
			return "", err
		}
		active = world.Pool.Status.ISO
		if refreshAnswered(world.Pool, token) {
			return "", nil
		}
		if err := refreshFailure(world); err != nil {
			return "", err
		}
		progress := active.Progress
		if progress == nil {
			return "the pool reports " + describeCondition(world.Pool.Status.Conditions, v1alpha1.ConditionReady), nil
		}
		bar.show(progress.Step, progress.Bytes, progress.TotalBytes)
		return fmt.Sprintf("%s, %d MiB so far", progress.Step, progress.Bytes>>20), nil
	})
	return active, err
}

// refreshAnswered reports whether the pool has handled a request. A later request by someone else answers it too.
func refreshAnswered(pool *hub.Pool, token string) bool {
	handled := pool.Status.ISO.ForceRefreshToken
	latest := pool.Annotations[v1alpha1.AnnotationForceISORefresh]
	return handled == token || (latest != "" && handled == latest)
}

// refreshFailure says why it is no use to go on waiting for a refresh.
func refreshFailure(world *observe.World) error {
	pool := world.Pool
	if pool.Annotations[v1alpha1.AnnotationForceISORefresh] == "" {
		return errors.New("someone removed the annotation " + v1alpha1.AnnotationForceISORefresh + "; run this again")
	}
	failure := pool.Status.ISO.Failure
	if failure != nil && failure.Request == world.ISO().Request() {
		return fmt.Errorf("the refresh failed, and the pool keeps trying: %s", describeCondition(pool.Status.Conditions, v1alpha1.ConditionISOReady))
	}
	if err := refreshObstacle(world); err != nil {
		return fmt.Errorf("the refresh is held up: %w", err)
	}
	// A fault of the platform that needs no person may pass while we wait.
	if pool.Status.Survey.StalledGeneration == pool.Generation {
		return fmt.Errorf("the refresh is held up: %s", describeCondition(pool.Status.Conditions, pool.Kind.PlatformCondition))
	}
	return nil
}
