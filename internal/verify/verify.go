// Package verify takes one VM of a pool through upload, create, boot, discovery and release, in the caller's process.
// It needs neither Temporal nor Poolforge's CRDs, and never approves the VM's Agent.
package verify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/preflight"
	"github.com/poolforge/poolforge/internal/problem"
)

// Reasons that callers act on.
const (
	ReasonTimedOut  = "TimedOut"
	ReasonHubFailed = "HubFailed"
)

// Progress is told what is going on. Its methods are called from several goroutines.
type Progress interface {
	// Say is called again with the same text for as long as a wait lasts.
	Say(step StepName, text string)
	Transferred(step StepName, done, total int64)
}

// Options describe a run or a cleanup.
type Options struct {
	Hub     client.Client
	Subject *preflight.Subject
	// Domain is one of the pool's failure domains. Empty means the first.
	Domain string
	// Timeout bounds all steps but the release. Zero means no limit.
	Timeout time.Duration
	Images  iso.Client
	// CleanupCommand is what a person types to call Cleanup for this pool.
	CleanupCommand string
	Progress       Progress
}

// command is what Run and Cleanup share.
type command struct {
	Options
	result *Result
	// platform does all that a pool's steps do too. vcenter is the same login, for what only a run needs.
	platform platform.Platform
	vcenter  *vsphere.Session
	current  StepName
	// awaited is what the current step still lacks, for the message of a timeout.
	awaited string
}

// run is one VM's way, and all that was made for it.
type run struct {
	*command
	identity
	record record

	isoURL string
	image  *iso.Image
	// discardImage frees the scratch file.
	discardImage func()
	isoFile      vsphere.File
	// specWrittenAt is when the Agent got the pool's spec.
	specWrittenAt time.Time
	// leased says that the run's Lease may exist. Nothing else is made before it.
	leased       bool
	stopRenewing func()
}

// Run verifies the pool and fills result. Whatever happens, and after ctx has ended too, it removes what it made.
func Run(ctx context.Context, options Options, result *Result) error {
	c := newCommand(options, result)
	r := c.newRun(newIdentity(options.Subject.Key()))
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	stopAnnouncing := context.AfterFunc(ctx, func() {
		c.Progress.Say(StepRelease, "stopping to remove what was made; Ctrl-C now may leave that to: "+c.CleanupCommand)
	})
	defer stopAnnouncing()

	var failure error
	for _, step := range []struct {
		name StepName
		work func(context.Context) (string, error)
	}{
		{StepCheck, r.check}, {StepDownload, r.download}, {StepUpload, r.upload}, {StepCreate, r.create},
		{StepBoot, r.boot}, {StepRegister, r.register}, {StepValidate, r.validate},
	} {
		if failure != nil {
			c.skip(step.name, "")
			continue
		}
		failure = c.step(ctx, step.name, step.work)
	}
	r.discardImage()
	if !r.leased {
		c.skip(StepRelease, "nothing was made")
		return failure
	}
	return errors.Join(failure, c.step(context.WithoutCancel(ctx), StepRelease, r.release))
}

func newCommand(options Options, result *Result) *command {
	result.Pool = options.Subject.Key().String()
	return &command{Options: options, result: result}
}

func (c *command) newRun(id identity) *run {
	return &run{command: c, identity: id, discardImage: func() {}, stopRenewing: func() {}}
}

func (c *command) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, c.Timeout)
}

// step runs work, unless ctx has ended, and records its time and result.
func (c *command) step(ctx context.Context, name StepName, work func(context.Context) (string, error)) error {
	c.current = name
	c.awaited = ""
	began := time.Now()
	step := Step{Name: name, Outcome: Passed}
	err := ctx.Err()
	if err == nil {
		c.say("started")
		step.Message, err = work(ctx)
	}
	step.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	if err == nil {
		c.result.Steps = append(c.result.Steps, step)
		c.say("ok: %s", step.Message)
		return nil
	}
	if ctx.Err() != nil {
		err = c.stopped(ctx)
	}
	step.Outcome = Failed
	for _, p := range problem.All(err) {
		step.Faults = append(step.Faults, Fault{Reason: p.Reason, Message: p.Message})
		c.say("failed: %s", p.Message)
	}
	c.result.Steps = append(c.result.Steps, step)
	reason := step.Faults[0].Reason
	return problem.Config(reason, "the step %s failed (%s)", name, reason)
}

// stopped says why ctx has ended, and what the step was waiting for.
func (c *command) stopped(ctx context.Context) error {
	detail := ""
	if c.awaited != "" {
		detail = ": " + c.awaited
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return problem.Transient(ReasonTimedOut, "not done within the --timeout of %s%s", c.Timeout, detail)
	}
	return problem.Transient("Interrupted", "interrupted%s", detail)
}

func (c *command) skip(name StepName, why string) {
	c.result.Steps = append(c.result.Steps, Step{Name: name, Outcome: Skipped, Message: why})
}

func (c *command) say(format string, args ...any) {
	c.Progress.Say(c.current, fmt.Sprintf(format, args...))
}

func (c *command) warn(format string, args ...any) {
	c.result.Warnings = append(c.result.Warnings, fmt.Sprintf(format, args...))
}

func (c *command) login(ctx context.Context) error {
	session, cloud, err := c.Subject.Login(ctx)
	if err != nil {
		return err
	}
	c.vcenter = session
	c.platform = cloud
	c.result.Versions.VCenter = session.About()
	return nil
}
