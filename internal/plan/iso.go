package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
)

const (
	// DefaultCheckInterval stands in for an unset spec.iso.checkInterval.
	DefaultCheckInterval = 10 * time.Minute
	// minCheckInterval keeps a tiny interval, or a missing file, from becoming a busy loop.
	minCheckInterval = 5 * time.Second
	maxISOBackoff    = 5 * time.Minute
	// specRetry follows a failure that only an edit can mend. The edit itself is tried at once.
	specRetry = time.Hour
	// maxISOAge is how long an ISO is trusted while nothing but its Last-Modified says that it has changed.
	maxISOAge = 24 * time.Hour
)

// ISO holds the rules of a pool's ISO cache.
type ISO struct {
	Spec   v1alpha1.ISOSpec
	Status *v1alpha1.ISOStatus
	// Generation is the pool's, and ForceToken the value of its annotation that asks for a download.
	Generation int64
	ForceToken string
	// URLHash and InfraEnvUID are of the InfraEnv as it is now.
	URLHash, InfraEnvUID string
	// SpecHash identifies what the InfraEnv itself puts into the ISO.
	SpecHash string
	// Networked says that NMStateConfigs can change the URL too.
	Networked bool
}

// Forced reports whether an annotation or a signal still asks for a download.
func (c ISO) Forced() bool {
	status := c.Status
	return (c.ForceToken != "" && c.ForceToken != status.ForceRefreshToken) || status.SignalReceived != status.SignalHandled
}

// Request identifies what a download made now would answer.
func (c ISO) Request() string {
	return digest.Short(fmt.Sprint(c.URLHash, c.ForceToken, "\n", c.Status.SignalReceived, "\n", c.Generation))
}

// Current reports whether the active ISO came from the InfraEnv's present URL.
func (c ISO) Current() bool {
	status := c.Status
	return status.Path != "" && status.URLHash == c.URLHash && status.InfraEnvUID == c.InfraEnvUID
}

// Recipe identifies all that an ISO made now is built from, other than the NMStateConfigs.
func (c ISO) Recipe(pullSecret []byte) string {
	return c.SpecHash + "." + digest.Short(c.SpecHash+string(pullSecret))
}

// FitsRecipe reports whether what is known of a VM's recipe agrees with an ISO's. Of an adopted VM only the SpecHash is known.
func FitsRecipe(known, recipe string) bool { return known != "" && strings.HasPrefix(recipe, known) }

// AsGoodAsCurrent reports whether the active ISO is current, or likely to lack only some NMStateConfigs.
func (c ISO) AsGoodAsCurrent() bool {
	sameSpec := c.Networked && strings.HasPrefix(c.Status.Recipe, c.SpecHash)
	return c.Current() || (c.Status.Path != "" && sameSpec)
}

// Usable reports whether new VMs may boot the active ISO. They wait for a better one, but not for one that fails.
func (c ISO) Usable() bool {
	status := c.Status
	return c.AsGoodAsCurrent() || (status.Path != "" && status.InfraEnvUID == c.InfraEnvUID && status.Failure != nil)
}

// Proven reports whether the ISO was checked for the present spec, no copy of it is awaited, and nothing about it fails.
func (c ISO) Proven() bool {
	status := c.Status
	inPlace := status.Path != "" && !slices.ContainsFunc(status.History, func(file v1alpha1.ISOVersion) bool { return isAwaited(status, file) })
	return inPlace && status.CheckedGeneration == c.Generation && status.Failure == nil && len(status.DatastoreFailures) == 0
}

// RefreshAt returns when RefreshISO should run next, or false if nothing calls for it. missed says that a VM found
// the file gone, or that it lacks some slots.
func (c ISO) RefreshAt(missed bool) (time.Time, bool) {
	status := c.Status
	if status.Failure != nil && status.Failure.Request == c.Request() {
		return status.Failure.RetryAt.Time, true
	}
	unfinished := status.Pending != nil || status.Failure != nil
	unchecked := status.CheckedAt == nil || status.CheckedGeneration != c.Generation
	if c.Forced() || !c.Current() || unfinished || unchecked {
		return time.Time{}, true
	}
	return c.orStoreRetry(status.CheckedAt.Add(minCheckInterval), missed)
}

// NextCheck is when the image service should be asked again about an ISO that has been checked.
func (c ISO) NextCheck() time.Time {
	// The first release recorded no recipe, and its VMs need one before their InfraEnv gets an NMStateConfig.
	if c.Status.Recipe == "" {
		return c.Status.CheckedAt.Add(minCheckInterval)
	}
	interval := cmp.Or(c.Spec.CheckInterval.Or(0), DefaultCheckInterval)
	return c.Status.CheckedAt.Add(max(interval, minCheckInterval))
}

// Superseded says why the active ISO is to be replaced now that its URL shows another date, or none. It returns
// empty to keep it. The date advances with every reconcile of the InfraEnv and the bytes differ with every
// download, so only another size shows a change. size is not positive if the image service gives none.
func (c ISO) Superseded(size int64, now time.Time) string {
	status := c.Status
	switch {
	case size > 0 && size != status.SizeBytes:
		return "the image service has content of another size"
	case status.UploadedAt == nil || now.Sub(status.UploadedAt.Time) >= maxISOAge:
		return "the ISO is over a day old, and the image service may have new content"
	}
	return ""
}

// Failed is the failure record after one more failed download. ofSpec says that the pool's spec alone is to blame.
func (c ISO) Failed(now time.Time, ofSpec bool) *v1alpha1.ISOFailure {
	return c.failedAfter(c.Status.Failure, now, ofSpec)
}

func (c ISO) failedAfter(previous *v1alpha1.ISOFailure, now time.Time, ofSpec bool) *v1alpha1.ISOFailure {
	failure := &v1alpha1.ISOFailure{Request: c.Request(), Count: 1}
	if previous != nil && previous.Request == failure.Request {
		failure.Count += previous.Count
	}
	delay := doubled(minCheckInterval, failure.Count-1, maxISOBackoff)
	if ofSpec {
		delay = specRetry
	}
	failure.RetryAt = metav1.NewTime(now.Add(delay))
	return failure
}

// Retained is how many versions of its ISO the pool keeps in any case.
func Retained(spec v1alpha1.ISOSpec) int {
	const unset = 2
	if spec.RetainVersions == 0 {
		return unset
	}
	return int(spec.RetainVersions)
}
