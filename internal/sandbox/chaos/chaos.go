// Package chaos mixes scaling with faults, in an order that a seed fixes, and checks Poolforge's
// invariants against the simulator's inventory. Timing is real, so a seed repeats the faults, not the races.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// Options bound a run.
type Options struct {
	Seed   uint64
	Faults int
}

const (
	// roundFaults is how many faults overlap before the world is left to converge.
	roundFaults = 10
	patience    = 4 * time.Minute
)

type run struct {
	*sandbox.Cluster
	out io.Writer
	// script picks what happens, and aim to which object. They are apart so that what exists cannot change the script.
	script, aim *rand.Rand
	// products are one that does everything and a second worker.
	products []*sandbox.Product

	replicas int
	spec     v1alpha1.VsphereAgentPoolSpec
	// What must survive the run.
	foreign []vcenter.VM
	volumes []string
	secrets []string
	// forsaken are the ISOs of pools whose finalizer was removed by force, which nothing prunes.
	forsaken []string

	applied map[string]int
	slowest time.Duration
}

func (r *run) say(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format+"\n", args...) }

// Run returns an error if an invariant broke, or if the pool did not converge after a round of faults.
func Run(ctx context.Context, options Options, out io.Writer) error {
	r := &run{out: out, script: rand.New(rand.NewPCG(options.Seed, 1)), aim: rand.New(rand.NewPCG(options.Seed, 2)), applied: map[string]int{}}
	r.say("Seed %d, %d faults", options.Seed, options.Faults)
	hub, err := sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{
		Headless: true, Persistent: true, Args: []string{"--dynamic-config-value=limit.historyCount.suggestContinueAsNew=300"},
	}})
	if err != nil {
		return err
	}
	defer hub.Close()
	if err = r.setUp(ctx, hub); err != nil {
		return err
	}
	start := time.Now()
	if err = r.play(ctx, options.Faults); err != nil {
		return fmt.Errorf("seed %d: %w\n%s", options.Seed, err, r.postMortem(context.WithoutCancel(ctx)))
	}
	for _, name := range slices.Sorted(maps.Keys(r.applied)) {
		r.say("%4d  %s", r.applied[name], name)
	}
	r.say("Seed %d: %d faults in %v; %d VMs created and %d destroyed; slowest convergence %v; no invariant broken",
		options.Seed, options.Faults, time.Since(start).Round(time.Second), r.VCenter.Count(vcenter.Create),
		r.VCenter.Count(vcenter.Destroy), r.slowest.Round(time.Second))
	return nil
}

func (r *run) setUp(ctx context.Context, hub *sandbox.Hub) error {
	v, err := hub.StartVCenter(ctx)
	if err != nil {
		return err
	}
	const task = 300 * time.Millisecond
	v.SetDelays(vcenter.Delays{Create: task, PowerOn: task, PowerOff: task, Destroy: task})
	if r.Cluster, err = hub.NewCluster(ctx, v, sandbox.ClusterOptions{Namespace: "chaos"}); err != nil {
		return err
	}
	_, password := v.Credentials()
	r.secrets = []string{password, r.Image.Token()}
	for _, command := range []string{"run", "worker"} {
		p, err := hub.StartProduct(ctx, sandbox.ProductOptions{Command: command, Args: []string{"--vsphere-check-interval=5s"}})
		if err != nil {
			return err
		}
		r.products = append(r.products, p)
	}
	pool := r.NewPool()
	pool.Spec.Agent.DiscoveryTimeout = "15s"
	pool.Spec.ISO = v1alpha1.ISOSpec{CheckInterval: "10s", RetainVersions: 1, EjectAfterInstall: true}
	pool.Spec.VSphere.AntiAffinity = true
	pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "a"}, {Name: "b", ResourcePool: vcenter.ResourcePoolB}}
	r.spec, r.replicas = pool.Spec, 3
	return errors.Join(hub.Client.Create(ctx, pool), r.Scale(ctx, r.replicas), r.converge(ctx))
}

func (r *run) play(ctx context.Context, total int) error {
	for done := 0; done < total; {
		if err := r.steer(ctx); err != nil {
			return err
		}
		f := faults[r.script.IntN(len(faults))]
		pause := time.Duration(r.script.IntN(1500)) * time.Millisecond
		if err := f.inject(r, ctx); errors.Is(err, errNoTarget) {
			continue
		} else if err != nil {
			return fmt.Errorf("injecting %q: %w", f.name, err)
		}
		done++
		r.applied[f.name]++
		r.say("%4d  %s", done, f.name)
		time.Sleep(pause)
		if err := r.checkSafety(); err != nil {
			return err
		}
		if done%roundFaults == 0 || done == total {
			if err := r.converge(ctx); err != nil {
				return err
			}
		}
	}
	return r.tearDown(ctx)
}

func (r *run) postMortem(ctx context.Context) string {
	var text string
	if pool, err := r.Pool(ctx); err == nil {
		text += fmt.Sprintf("pool: %+v\n", pool.Status)
	}
	members, _ := r.VsphereAgents(ctx)
	for _, va := range members {
		text += fmt.Sprintf("%s: %+v\n", va.Name, va.Status)
	}
	for _, vm := range r.VCenter.VMs() {
		text += fmt.Sprintf("VM %s %s on=%t\n", vm.Name, vm.UUID, vm.PoweredOn)
	}
	for _, agent := range r.Agents() {
		text += fmt.Sprintf("Agent %s %v %+v %s\n", agent.Name, agent.Labels, agent.Spec, agent.Status.DebugInfo.State)
	}
	for _, p := range r.products {
		text += proc.Tail(p.LogFile) + "\n"
	}
	return text
}
