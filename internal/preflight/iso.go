package preflight

import (
	"context"

	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
)

// checkISO returns the size of the ISO, or zero if that is not known.
func (c *checker) checkISO(ctx context.Context, r *Report, w *observe.World) (size int64) {
	spec := &w.Pool.Spec.ISO
	_, err := iso.Directory(spec.PathPrefix, w.Pool.Namespace, w.Pool.Name)
	r.fail(ISO, err)
	_, err = spec.CheckInterval.Parse(0)
	if err != nil {
		r.add(ISO, Failed, "InvalidCheckInterval", "spec.iso.checkInterval: %v", err)
	}
	if r.fail(ISO, w.InfraEnvProblem()) {
		return 0
	}
	address := w.InfraEnv.Status.ISODownloadURL
	service := iso.Client{CAFile: c.ISOCAFile, Allowed: c.Allowed.ImageHosts}
	size, err = service.Probe(ctx, address)
	r.judge(ISO, err, "%s is an ISO", iso.Redact(address))
	return size
}
