package iso

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

// Probe reads just enough of the ISO to know that it is one, and returns its size, or zero if that is not announced.
// Check would not do: a login page answers HEAD as well as an ISO does.
func (c *Client) Probe(ctx context.Context, address string) (int64, error) {
	ctx, guard := c.guardAgainstStall(ctx)
	defer guard.stop()
	res, err := c.request(ctx, http.MethodGet, address, "")
	if err != nil {
		return 0, err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return 0, statusProblem(res)
	}
	head, err := io.ReadAll(io.LimitReader(res.Body, descriptorEnd))
	if err != nil {
		return 0, bodyProblem(ctx, res, err)
	}
	if res.ContentLength < 0 {
		return 0, checkVolume(bytes.NewReader(head), MaxSize)
	}
	return res.ContentLength, checkVolume(bytes.NewReader(head), res.ContentLength)
}
