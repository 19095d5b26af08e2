package verify

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolforge/poolforge/internal/problem"
)

// hubProblem explains an error of the API server.
func hubProblem(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		return problem.Config(ReasonHubFailed, "%s: %w; log in to the hub as a user who may", doing, err)
	case meta.IsNoMatchError(err):
		return problem.Config(ReasonHubFailed, "%s: %w; check that this is the hub, with HyperShift and assisted-service", doing, err)
	}
	return problem.Transient(ReasonHubFailed, "%s: %w; check the connection to the hub", doing, err)
}
