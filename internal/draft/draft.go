// Package draft writes a new pool for a NodePool, from what the hub and the platform offer. It only reads from both.
package draft

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/preflight"
)

// Answers are what a person has said beforehand. Any but the namespace may be empty.
type Answers struct {
	Namespace, NodePool, Name string
	InfraEnv, Secret          string
	// Labels are pairs of the form key=value.
	Labels []string
	// Kind is the platform.
	Kind    *hub.Kind
	Network string
	DiskGiB int32

	VSphere   VSphereAnswers
	OpenStack OpenStackAnswers
}

// Ask puts a question to a person.
type Ask func(Question) (platform.Offer, error)

// Mistake is an error in the answers themselves.
type Mistake struct{ error }

// Result is a pool's manifest, and what the checks say of it.
type Result struct {
	Manifest []byte
	Report   preflight.Report
}

type drafter struct {
	Answers
	hub     client.Reader
	ask     Ask
	rules   *preflight.Drafting
	options preflight.Options

	// These fill in as the questions are answered.
	world  *observe.World
	secret *corev1.Secret
	page   page
}

// Pool writes a pool and checks it. If ask is nil, a question that the answers leave open is the error Unanswered.
func Pool(ctx context.Context, reader client.Reader, answers Answers, ask Ask, options preflight.Options) (Result, error) {
	d := &drafter{Answers: answers, hub: reader, ask: ask, rules: preflight.NewDrafting(reader, options), options: options}
	defer d.rules.Close()
	for _, step := range []func(context.Context) error{d.chooseNodePool, d.chooseInfraEnv, d.chooseLabels, d.chooseSecret, d.place} {
		if err := step(ctx); err != nil {
			return Result{}, err
		}
	}
	manifest, err := d.page.render()
	if err != nil {
		return Result{}, err
	}
	// The text itself is checked, so that what passes is what people get.
	objects, err := preflight.ReadObjects(bytes.NewReader(manifest))
	if err != nil {
		return Result{}, err
	}
	return Result{Manifest: manifest, Report: d.rules.Check(ctx, objects[0])}, nil
}

func (d *drafter) place(ctx context.Context) error {
	if d.Kind == hub.OpenStack {
		return d.placeOnOpenStack(ctx)
	}
	return d.placeOnVSphere(ctx)
}

// poolFor returns a pool that has only what is known of the hub so far. That much is the same on every platform.
func (d *drafter) poolFor(nodePool, hostedCluster, infraEnv string) *hub.Pool {
	return hub.VSphere.ViewPool(&v1alpha1.VsphereAgentPool{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: cmp.Or(tidyName(d.Name), nodePool)},
		Spec: v1alpha1.VsphereAgentPoolSpec{
			HostedClusterRef: v1alpha1.LocalObjectReference{Name: hostedCluster},
			NodePoolRef:      v1alpha1.LocalObjectReference{Name: nodePool},
			InfraEnvRef:      v1alpha1.LocalObjectReference{Name: infraEnv},
			Agent:            v1alpha1.AgentSpec{Role: defaultRole},
		},
	})
}

// complete gives a new pool the CRD's defaults, and refuses a size with which no choice could work.
func (d *drafter) complete(pool client.Object) (*hub.Pool, error) {
	if err := d.rules.Default(d.Kind, pool); err != nil {
		return nil, err
	}
	view := d.Kind.ViewPool(pool)
	var errs []error
	for _, finding := range d.rules.CheckSize(view).Findings {
		if finding.Result == preflight.Failed {
			errs = append(errs, errors.New(finding.Message))
		}
	}
	if len(errs) > 0 {
		return nil, Mistake{errors.Join(errs...)}
	}
	return view, nil
}

// tidyName reads the name of a Kubernetes object, which has neither spaces nor capitals.
func tidyName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// withoutKind also accepts a name as `kubectl get -o name` prints it.
func withoutKind(typed string) string { return tidyName(typed[strings.LastIndex(typed, "/")+1:]) }
