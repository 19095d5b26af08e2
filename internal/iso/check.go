package iso

import (
	"context"
	"net/http"

	"github.com/poolforge/poolforge/internal/metrics"
)

// Offer is what the image service says of an ISO without sending it.
type Offer struct {
	// Unchanged says that the content still has the date that was asked about. Another date proves no change.
	Unchanged bool
	// LastModified is empty, and Size not positive, if the server does not say.
	LastModified string
	Size         int64
}

// Check asks about the ISO at address without fetching it. lastModified is the date of the caller's copy, or empty.
func (c *Client) Check(ctx context.Context, address, lastModified string) (Offer, error) {
	ctx, guard := c.guardAgainstStall(ctx)
	defer guard.stop()
	res, err := c.request(ctx, http.MethodHead, address, lastModified)
	if err != nil {
		return Offer{}, metrics.ISOOperations.Count("check", err)
	}
	_ = res.Body.Close()
	var offer Offer
	switch res.StatusCode {
	case http.StatusNotModified:
		offer.LastModified = lastModified
	case http.StatusOK:
		offer.LastModified = res.Header.Get("Last-Modified")
		offer.Size = res.ContentLength
	case http.StatusMethodNotAllowed, http.StatusNotImplemented, http.StatusForbidden:
		// A server may refuse HEAD and still answer GET, so this only means that nothing is known.
	default:
		err = statusProblem(res)
	}
	offer.Unchanged = lastModified != "" && offer.LastModified == lastModified
	return offer, metrics.ISOOperations.Count("check", err)
}
