package cli

import (
	"context"
	"errors"
	"io"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/verify"
)

type verifier struct {
	poolSource
	release    string
	output     format
	cleanup    bool
	domain     string
	reportPath string
	scratchDir string
	timeout    time.Duration
}

func verifyCommand(release string) *cobra.Command {
	v := &verifier{release: release}
	cmd := &cobra.Command{
		Use:   "verify [POOL] [-f FILE]",
		Short: "Take one VM of a pool from upload to a validated Agent, and remove it again",
		Example: "  poolforge verify -f pool.yaml --report verify.json\n  poolforge verify workers -n clusters --failure-domain east\n" +
			"  poolforge verify -f pool.yaml --cleanup",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: v.completeName(poolResource),
		RunE:              v.run,
	}
	v.bind(cmd)
	v.output.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&v.cleanup, "cleanup", false, "Make nothing, and remove what killed runs of this pool left")
	flags.StringVar(&v.domain, "failure-domain", "", "The failure domain for the VM; defaults to the pool's first active one")
	flags.StringVar(&v.reportPath, "report", "", "Write versions, steps and faults to this file as JSON, with no secret")
	flags.StringVar(&v.scratchDir, "scratch-dir", "", "Directory for the ISO's download; defaults to the system's temporary one")
	flags.DurationVar(&v.timeout, "timeout", 30*time.Minute, "How long the steps before the release may take together; 0 means for ever")
	return cmd
}

func (v *verifier) run(cmd *cobra.Command, args []string) error {
	if v.timeout < 0 {
		return exitf(exitUsage, "--timeout cannot be negative; 0 means for ever")
	}
	report, err := v.createReport(cmd)
	if err != nil {
		return err
	}
	result := verify.NewResult()
	b := thisBuild(v.release)
	result.Versions = verify.Versions{Poolforge: b.Version, Go: b.GoVersion, Platform: b.Platform}
	err = v.verify(cmd, args, result)
	result.Conclude(err)
	if report != nil {
		err = errors.Join(err, writeReport(report, result))
	}
	if len(result.Steps) == 0 {
		return err
	}
	printErr := v.output.print(cmd.OutOrStdout(), result, func(table io.Writer) { drawSteps(table, result) })
	return errors.Join(err, printErr)
}

func (v *verifier) verify(cmd *cobra.Command, args []string, result *verify.Result) error {
	subject, err := v.onePool(cmd, args)
	if err != nil {
		return err
	}
	defer subject.Close()
	if err := v.checkDomain(subject.Pool); err != nil {
		return err
	}
	if err := v.chooseActiveDomain(subject.Pool); err != nil {
		return err
	}
	result.Versions.Kubernetes = v.kubernetesVersion()
	ctx, stop := outlivingTerminal(cmd.Context())
	defer stop()
	work := verify.Run
	if v.cleanup {
		work = verify.Cleanup
	}
	err = work(ctx, verify.Options{
		Hub:            v.client,
		Subject:        subject,
		Domain:         v.domain,
		Timeout:        v.timeout,
		Images:         iso.Client{CAFile: v.options.ISOCAFile, Allowed: v.options.Allowed.ImageHosts, ScratchDir: v.scratchDir},
		CleanupCommand: v.cleanupCommand(subject.Key(), optionalName(args)),
		Progress:       newNarrator(cmd.ErrOrStderr()),
	}, result)
	return withExitCode(err, result)
}

// withExitCode sorts the error of a run by its first cause. The code of a timeout also promises that nothing is left.
func withExitCode(err error, result *verify.Result) error {
	switch {
	case problem.Is(err, verify.ReasonTimedOut) && len(result.Left) == 0:
		return exitError{error: err, code: exitTimeout}
	case problem.Is(err, verify.ReasonHubFailed):
		return exitError{error: err, code: exitHub}
	}
	return err
}

// checkDomain refuses a --failure-domain that the pool lacks. A pool that is nil fails its check instead.
func (v *verifier) checkDomain(pool *hub.Pool) error {
	if v.domain == "" || pool == nil {
		return nil
	}
	names := slices.DeleteFunc(slices.Clone(pool.Spec.Domains), func(name string) bool { return name == "" })
	switch {
	case len(names) == 0:
		return exitf(exitUsage, "the pool %s has no failure domains; leave out --failure-domain", pool.Name)
	case !slices.Contains(names, v.domain):
		return exitf(exitUsage, "the pool %s has no failure domain %q; name one of: %s", pool.Name, v.domain, strings.Join(names, ", "))
	}
	return nil
}

// chooseActiveDomain keeps the VM out of the failure domains that are cordoned or draining. A clean-up makes none.
func (v *verifier) chooseActiveDomain(pool *hub.Pool) error {
	if pool == nil || v.cleanup {
		return nil
	}
	active := pool.ActiveDomains()
	switch {
	case len(active) == 0:
		return exitf(exitUsage, "every failure domain of the pool %s is cordoned or draining; set the state of one to Active", pool.Name)
	case v.domain == "":
		v.domain = active[0]
	case !slices.Contains(active, v.domain):
		return exitf(exitUsage, "the failure domain %s is cordoned or draining; set its state to Active, or name one of: %s",
			v.domain, strings.Join(active, ", "))
	}
	return nil
}

// kubernetesVersion is empty if the API server does not tell. It only serves the report.
func (v *verifier) kubernetesVersion() string {
	api, err := discovery.NewDiscoveryClientForConfig(v.config)
	if err != nil {
		return ""
	}
	version, err := api.ServerVersion()
	if err != nil {
		return ""
	}
	return version.GitVersion
}

// outlivingTerminal keeps the process alive for the release when its terminal or its pipe goes away.
// A hang-up counts as Ctrl-C, except under nohup. Ctrl-C also ends a `tee` that reads our output.
func outlivingTerminal(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// cleanupCommand is the command line that finds this run's pool and hub again.
func (v *verifier) cleanupCommand(pool hub.PoolKey, typed *kindedName) string {
	name := poolResource.label(pool.Kind, pool.Name)
	// Whoever gave the kind may have had to.
	if typed.askedKind() != nil {
		name = poolResource.qualified(pool.Kind, pool.Name)
	}
	words := append(strings.Fields(ownName()), "verify", name, "-n", pool.Namespace)
	for _, file := range v.files {
		words = append(words, "-f", file)
	}
	if *v.kubeFlags.KubeConfig != "" {
		words = append(words, "--kubeconfig", *v.kubeFlags.KubeConfig)
	}
	if *v.kubeFlags.Context != "" {
		words = append(words, "--context", *v.kubeFlags.Context)
	}
	if v.options.AllowCrossNamespaceSecrets {
		words = append(words, "--allow-cross-namespace-secrets")
	}
	words = append(words, v.options.Allowed.Args()...)
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	return strings.Join(words, " ") + " --cleanup"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
