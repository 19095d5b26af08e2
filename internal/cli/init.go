package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/draft"
	"github.com/poolforge/poolforge/internal/preflight"
	"github.com/poolforge/poolforge/internal/problem"
)

type initializer struct {
	hubAccess
	answers  draft.Answers
	options  preflight.Options
	platform string
}

func initCommand() *cobra.Command {
	i := &initializer{}
	cmd := &cobra.Command{
		Use:   "init [NODEPOOL]",
		Short: "Write a commented pool for a NodePool, changing nothing",
		Example: "  poolforge init workers -n clusters > pool.yaml\n" +
			"  poolforge init workers -n clusters --resource-pool cluster1 --datastore pod1 --iso-datastore isos --network 'VM Network'\n" +
			"  poolforge init workers -n clusters --flavor m1.xlarge --network nodes --security-group nodes",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: i.completeNodePool,
		RunE:              i.run,
	}
	i.bind(cmd)
	i.bindAnswers(cmd)
	bindWorkerSettings(cmd, &i.options)
	return cmd
}

func (i *initializer) run(cmd *cobra.Command, args []string) error {
	if err := i.settlePlatform(cmd.Flags()); err != nil {
		return err
	}
	if err := i.connect(); err != nil {
		return err
	}
	i.answers.Namespace = i.namespace
	if len(args) > 0 {
		i.answers.NodePool = args[0]
	}
	person := newInterview(cmd)
	result, err := draft.Pool(cmd.Context(), i.client, i.answers, person.asker(), i.options)
	person.sumUp()
	if err != nil {
		return i.explain(err)
	}
	if !tellFindings(cmd.ErrOrStderr(), result.Report) {
		return errors.New("the pool would not pass `poolforge check`, so it was not written")
	}
	_, err = cmd.OutOrStdout().Write(result.Manifest)
	return err
}

// explain gives an error its exit code, and an open question its choices.
func (i *initializer) explain(err error) error {
	if open, ok := errors.AsType[*draft.Unanswered](err); ok {
		return exitError{error: errors.New(describeOpen(open)), code: exitUsage}
	}
	if _, ok := errors.AsType[draft.Mistake](err); ok {
		return exitError{error: err, code: exitUsage}
	}
	if meta.IsNoMatchError(err) {
		return exitf(exitHub, "%w; check that this is the hub, and that HyperShift and assisted-service are installed", err)
	}
	_, refused := errors.AsType[*apierrors.StatusError](err)
	failed, unreachable := errors.AsType[*url.Error](err)
	if refused || (unreachable && strings.HasPrefix(failed.URL, i.config.Host)) {
		return exitError{error: err, code: exitHub}
	}
	var lines []string
	for _, p := range problem.All(err) {
		lines = append(lines, printable(p.Message))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// tellFindings prints what the checks have found wrong, and reports whether the pool may be written. A failed download
// of the ISO only warns: no choice would mend it, and the workers' network and CAs are not this machine's.
// An address that is not allowed still fails, because the workers refuse it too.
func tellFindings(out io.Writer, report preflight.Report) bool {
	passed := true
	for _, finding := range report.Findings {
		if finding.Result == preflight.Failed && finding.Check == preflight.ISO && finding.Reason != allow.ReasonNotAllowed {
			finding.Result = preflight.Warning
		}
		if slices.Contains([]preflight.Result{preflight.Failed, preflight.Warning}, finding.Result) {
			_, _ = fmt.Fprintf(out, "%s: %s: %s\n", finding.Result, finding.Reason, printable(withOwnName(finding.Message)))
		}
		passed = passed && finding.Result != preflight.Failed
	}
	return passed
}
