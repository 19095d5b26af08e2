package images

import (
	"context"
	"net/http"
	"path"
	"time"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/step"
)

// Download describes a download that is needed.
type Download struct {
	// Replaces is the digest of the active ISO.
	Replaces string
	// LastModified is the date that the image service gives its successor.
	LastModified string
	// CopyOnly says that nothing is downloaded: some stores need a copy of the active ISO.
	CopyOnly bool
}

// Check decides whether the discovery ISO must be downloaded, and returns nil if not. It transfers no content.
func (c Cache) Check(ctx context.Context, key hub.PoolKey) (download *Download, note string, err error) {
	note, err = c.run(ctx, key, func(r *refresh) (note string, err error) {
		download, note, err = r.check(ctx)
		return note, err
	})
	return download, note, err
}

func (r *refresh) check(ctx context.Context) (*Download, string, error) {
	present, err := r.confirmActive(ctx)
	if err != nil {
		return nil, "", err
	}
	download, note, err := r.askService(ctx, present)
	// A copy needs nothing of the image service, so a failure of that is left for the next check to report.
	mayCopy := download == nil && present && (err == nil || step.Failed(err))
	if !mayCopy || len(r.lackingStores()) == 0 {
		return download, note, err
	}
	if err == nil && r.doubtsSources(ctx) {
		// With no date, no copy that exists is taken for the download.
		return &Download{Replaces: r.asked.Status.SHA256}, "downloading because copies of the ISO keep failing", nil
	}
	return &Download{CopyOnly: true}, "copying the ISO to the datastores that lack it", nil
}

// askService decides on a download, and otherwise records that the ISO is up to date.
func (r *refresh) askService(ctx context.Context, present bool) (*Download, string, error) {
	news, err := r.awaitSlots(ctx)
	if err != nil {
		return nil, "", err
	}
	why := r.whyOutdated(present)
	// With authentication off, the URL stays when NMStateConfigs change.
	if why == "" && news.gained > 0 {
		why = "the ISO lacks some of the pool's static addresses"
	}
	ourDate := ""
	if why == "" {
		ourDate = r.activeDate()
	}
	offer, err := r.Downloads.Check(ctx, r.InfraEnv.Status.ISODownloadURL, ourDate)
	if err != nil {
		return nil, "", err
	}
	if why == "" && !offer.Unchanged {
		why = r.asked.Superseded(offer.Size, time.Now())
	}
	if why != "" {
		return &Download{Replaces: r.asked.Status.SHA256, LastModified: offer.LastModified}, "downloading because " + why, nil
	}
	if news.lacking > 0 {
		return nil, "", r.slotsIgnored(news.lacking)
	}
	// An ISO that an earlier release has downloaded has no recipe.
	recipe := r.asked.Status.Recipe
	if recipe == "" {
		recipe, err = r.recipe(ctx)
	}
	if err != nil {
		return nil, "", err
	}
	return nil, "the ISO is up to date", r.write(ctx, func(pool *hub.Pool) error {
		pool.Status.ISO.Recipe = recipe
		// The date stays that of our copy, so that a later one still counts when the copy has aged.
		pool.Status.ISO.LastModified = ourDate
		r.markCurrent(pool)
		return nil
	})
}

// confirmActive reports whether the active ISO is where new VMs need it. If not, no more VMs are made with it.
func (r *refresh) confirmActive(ctx context.Context) (bool, error) {
	if r.tracksCopies() {
		return r.confirmCopies(ctx)
	}
	active := activeVersion(r.asked.Status)
	whole, err := r.isWhole(ctx, active)
	if err != nil || whole || active.Path == "" {
		return whole, err
	}
	return false, r.write(ctx, func(pool *hub.Pool) error {
		pool.Status.ISO.Path = ""
		return nil
	})
}

// whyOutdated gives a reason to download that needs no word from the image service, if there is one.
func (r *refresh) whyOutdated(present bool) string {
	active := r.asked.Status
	otherInfraEnv := active.InfraEnvUID != "" && active.InfraEnvUID != r.asked.InfraEnvUID
	switch {
	case !present:
		return "the " + r.Pool.Kind.ImageStore + " has no ISO of this pool"
	case active.URLHash != r.asked.URLHash || otherInfraEnv:
		return "the InfraEnv has a new URL"
	case r.asked.Forced():
		return "a refresh was requested"
	case active.Pending != nil:
		return "an upload was interrupted"
	case path.Dir(active.Path) != r.directory:
		return "spec.iso.pathPrefix has changed"
	}
	return ""
}

// activeDate is the Last-Modified of the active ISO. agent-forge-operator kept none, so its upload time stands in.
func (r *refresh) activeDate() string {
	active := r.asked.Status
	if active.InfraEnvUID == "" && active.UploadedAt != nil {
		return active.UploadedAt.UTC().Format(http.TimeFormat)
	}
	return active.LastModified
}
