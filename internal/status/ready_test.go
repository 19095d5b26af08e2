package status

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

func TestStalledDependsOnTheKindsReasons(t *testing.T) {
	otherKind := *hub.VSphere
	otherKind.TransientReasons = nil
	for _, c := range []struct {
		kind   *hub.Kind
		reason string
		want   string
	}{
		{hub.VSphere, "VCenterError", v1alpha1.ConditionReconciling},
		{&otherKind, "VCenterError", v1alpha1.ConditionStalled},
		{&otherKind, "CreateSlow", v1alpha1.ConditionReconciling},
		{hub.VSphere, "NoPermission", v1alpha1.ConditionStalled},
	} {
		member := c.kind.ViewMember(&v1alpha1.VsphereAgent{})
		member.Status.VM.Phase = v1alpha1.PhaseProvisioning
		OfVM(member).False(v1alpha1.ConditionProvisioned, c.reason, "")
		deriveVMReady(member)
		assert.Equal(t, c.reason, OfVM(member).Get(c.want).Reason, "%s of a VM", c.want)

		pool := c.kind.ViewPool(&v1alpha1.VsphereAgentPool{})
		OfPool(pool).False(v1alpha1.ConditionDemandFound, c.reason, "")
		derivePoolReady(pool)
		assert.Equal(t, c.reason, OfPool(pool).Get(c.want).Reason, "%s of a pool", c.want)
	}
}

func TestEveryTransientProblemIsListed(t *testing.T) {
	// These are retried quickly, but they last until somebody makes room, so they show as Stalled.
	needRoom := []string{"InsufficientCapacity", "FailureDomainFull", "UploadIncomplete", "PoolQuotaExceeded"}
	source := sourceOfTheService(t)
	calls := regexp.MustCompile(`problem\.Transient\(\s*(?:\w+\.)?("?\w+"?),`).FindAllStringSubmatch(source, -1)
	require.NotEmpty(t, calls)
	for _, call := range calls {
		reason := valueOf(t, source, call[1])
		listed := slices.ContainsFunc(hub.Kinds, func(kind *hub.Kind) bool { return isTransient(kind, reason) })
		assert.Equal(t, !slices.Contains(needRoom, reason), listed, "whether %s is listed as transient", reason)
	}
}

// sourceOfTheService joins the Go files whose problems can reach a condition.
func sourceOfTheService(t *testing.T) string {
	writeNoStatus := []string{"internal/cli", "internal/preflight", "internal/verify", "internal/sandbox", "internal/platform/contract"}
	module := os.DirFS("../..")
	var source strings.Builder
	add := func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains(writeNoStatus, path) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(module, path)
		source.Write(text)
		return err
	}
	for _, root := range []string{"activities", "internal", "starter"} {
		require.NoError(t, fs.WalkDir(module, root, add))
	}
	return source.String()
}

// valueOf gives the text of a string literal, or of the constant with that name.
func valueOf(t *testing.T, source, expression string) string {
	if strings.HasPrefix(expression, `"`) {
		return strings.Trim(expression, `"`)
	}
	declared := regexp.MustCompile(`\b` + expression + `\s+= "(\w+)"`).FindStringSubmatch(source)
	require.NotNil(t, declared, "%s is no constant", expression)
	return declared[1]
}
