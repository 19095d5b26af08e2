package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/status"
)

type refresher struct {
	kube
	patience patience
	output   format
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
		Use: "refresh-iso POOL", Short: "Download a pool's discovery ISO again",
		Args: cobra.ExactArgs(1), ValidArgsFunction: r.names(poolKind), RunE: r.run,
	}
	r.bind(cmd)
	r.patience.bind(cmd)
	r.output.bind(cmd)
	return cmd
}

func (r *refresher) run(cmd *cobra.Command, args []string) error {
	if err := r.connect(); err != nil {
		return err
	}
	ctx, name := cmd.Context(), bare(args[0])
	w, err := r.world(ctx, name)
	if err != nil {
		return err
	}
	if err := refreshObstacle(w); err != nil {
		return fmt.Errorf("no refresh was requested: %w", err)
	}
	result := refreshResult{Token: time.Now().UTC().Format(time.RFC3339Nano)}
	_, err = w.Pool.PatchMetadata(ctx, r.client, func(pool *hub.Pool) {
		metav1.SetMetaDataAnnotation(pool.ObjectMeta, v1alpha1.AnnotationForceISORefresh, result.Token)
	})
	if err != nil {
		return hubError(err)
	}
	summary := "a refresh of the ISO of " + name + " is requested"
	if r.patience.wait {
		active, err := r.follow(ctx, name, result.Token, &meter{out: cmd.ErrOrStderr()})
		if err != nil {
			return err
		}
		result.Done, result.Path, result.SHA256, result.SizeBytes = true, active.Path, active.SHA256, active.SizeBytes
		summary = "the ISO of " + name + " is now " + active.Path
	}
	return r.output.print(cmd.OutOrStdout(), result, func(w io.Writer) { row(w, summary) })
}

// world reads a pool of the namespace and what it names.
func (k *kube) world(ctx context.Context, name string) (*observe.World, error) {
	pool, err := hub.Get[v1alpha1.VsphereAgentPool](ctx, k.client, client.ObjectKey{Namespace: k.namespace, Name: name})
	if err != nil {
		return nil, hubError(err)
	}
	if pool == nil {
		return nil, k.noPool([]string{name})
	}
	w, err := observe.Read(ctx, k.client, hub.VSphere.ViewPool(pool))
	return w, hubError(err)
}

// frozen says why the pool would not act on a request.
func frozen(w *observe.World) error {
	if by := w.Pause(time.Now()); by != "" {
		return fmt.Errorf("the pool is paused by %s; resume it first", by)
	}
	if w.Pool.Spec.ManagementPolicy == v1alpha1.ObserveOnly {
		return errors.New("the pool only observes; set spec.managementPolicy to FullControl first")
	}
	return nil
}

// refreshObstacle says why no worker would download the pool's ISO now.
func refreshObstacle(w *observe.World) error {
	if err := frozen(w); err != nil {
		return err
	}
	if w.Pool.DeletionTimestamp != nil {
		return errors.New("the pool is being deleted")
	}
	return w.InfraEnvProblem()
}

func (r *refresher) follow(ctx context.Context, name, token string, progress *meter) (active v1alpha1.ISOStatus, err error) {
	defer progress.end()
	err = r.patience.until(ctx, func() (string, error) {
		w, err := r.world(ctx, name)
		if err != nil {
			return "", err
		}
		active = w.Pool.Status.ISO
		conditions, latest := w.Pool.Status.Conditions, w.Pool.Annotations[v1alpha1.AnnotationForceISORefresh]
		switch {
		// A later request by someone else answers this one too.
		case active.ForceRefreshToken == token || (latest != "" && active.ForceRefreshToken == latest):
			return "", nil
		case latest == "":
			return "", errors.New("someone removed the annotation " + v1alpha1.AnnotationForceISORefresh + "; run this again")
		case active.Failure != nil && active.Failure.Request == w.ISO().Request():
			return "", fmt.Errorf("the refresh failed, and the pool keeps trying: %s", explain(conditions, v1alpha1.ConditionISOReady))
		}
		if err := refreshObstacle(w); err != nil {
			return "", fmt.Errorf("the refresh is held up: %w", err)
		}
		// Stalled means that a person must act. Anything else may pass while we wait.
		if c := status.OfPool(w.Pool); c.Holds(v1alpha1.ConditionStalled) && c.Failure(v1alpha1.ConditionVsphereReady).Reason == c.Get(v1alpha1.ConditionStalled).Reason {
			return "", fmt.Errorf("the refresh is held up: %s", explain(conditions, v1alpha1.ConditionVsphereReady))
		}
		if p := active.Progress; p != nil {
			progress.show(p)
			return fmt.Sprintf("%s, %d MiB so far", p.Step, p.Bytes>>20), nil
		}
		return "the pool reports " + explain(conditions, v1alpha1.ConditionReady), nil
	})
	return active, err
}

// meter draws a bar for each step on a terminal, and one line for each elsewhere. Failing to draw fails nothing.
type meter struct {
	out  io.Writer
	step string
	bar  *progressbar.ProgressBar
}

func (m *meter) show(p *v1alpha1.ISOProgress) {
	if p.Step != m.step {
		m.end()
		m.step = p.Step
		if file, ok := m.out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
			_, _ = fmt.Fprintln(m.out, p.Step)
			return
		}
		total := p.TotalBytes
		if total == 0 {
			total = -1 // a spinner
		}
		m.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(m.out), progressbar.OptionSetDescription(p.Step),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if m.bar != nil {
		_ = m.bar.Set64(p.Bytes)
	}
}

func (m *meter) end() {
	if m.bar != nil {
		_ = m.bar.Clear()
		m.bar = nil
	}
}
