package iso

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/poolforge/poolforge/internal/metrics"
)

// Image is a verified ISO in a scratch file that has no name, so that not even a crash leaves it behind.
type Image struct {
	SHA256       string
	Size         int64
	LastModified string

	file *os.File
}

// Reader reads the image from its start.
func (i *Image) Reader() io.Reader { return io.NewSectionReader(i.file, 0, i.Size) }

// discard frees the scratch file.
func (i *Image) discard() { _ = i.file.Close() }

// download streams the ISO to a scratch file while hashing it.
func (c *Client) download(ctx context.Context, address string, progress Progress) (_ *Image, err error) {
	defer func() { err = metrics.ISOOperations.Count("download", err) }()
	ctx, guard := c.guardAgainstStall(ctx)
	defer guard.stop()
	res, err := c.request(ctx, http.MethodGet, address, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return nil, statusProblem(res)
	}
	if res.ContentLength > MaxSize {
		return nil, invalid("is larger than 10 GiB")
	}
	file, err := c.scratchFile()
	if err != nil {
		return nil, err
	}
	image := &Image{file: file, LastModified: res.Header.Get("Last-Modified")}
	err = image.fill(ctx, res, func(done int64) {
		guard.noteProgress()
		progress(done, max(res.ContentLength, 0))
	})
	if err != nil {
		image.discard()
		return nil, err
	}
	return image, nil
}

// scratchFile opens a new file and removes its name.
func (c *Client) scratchFile() (*os.File, error) {
	file, err := os.CreateTemp(c.ScratchDir, "poolforge-*.iso")
	if err != nil {
		return nil, scratchProblem(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, scratchProblem(err)
	}
	return file, nil
}

// fill copies the body of an answer into the image, and checks that it is a whole ISO.
func (i *Image) fill(ctx context.Context, res *http.Response, report func(done int64)) error {
	// One byte more than the limit shows that the body is too large.
	body := Watch(io.LimitReader(res.Body, MaxSize+1), report)
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(i.file, hash), body)
	if _, local := errors.AsType[*os.PathError](err); local {
		return scratchProblem(err)
	}
	if err != nil {
		return bodyProblem(ctx, res, err)
	}
	i.Size = size
	i.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return checkVolume(i.file, size)
}
