package iso

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
)

// Probe reads just enough of the ISO to know that it is one, and returns its size, or zero if that is not announced.
// Check would not do: a login page answers HEAD as well as an ISO does.
func (c *Client) Probe(ctx context.Context, address string) (int64, error) {
	const throughDescriptor = 17 * 2048
	ctx, _, stop := c.watchdog(ctx)
	defer stop()
	res, err := c.request(ctx, http.MethodGet, address, "")
	if err != nil {
		return 0, err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return 0, statusProblem(res)
	}
	head, err := io.ReadAll(io.LimitReader(res.Body, throughDescriptor))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, invalid("was cut short")
	} else if err != nil {
		return 0, transportProblem(ctx, res.Request.URL.Host, err)
	}
	if res.ContentLength < 0 {
		return 0, verify(bytes.NewReader(head), MaxSize)
	}
	return res.ContentLength, verify(bytes.NewReader(head), res.ContentLength)
}
