// Package iso downloads discovery ISOs and checks that they are whole. A download URL is a credential:
// no error of this package contains one.
package iso

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/problem"
)

// MaxSize is the largest ISO accepted.
const MaxSize = 10 << 30

// DefaultStallTimeout is how long a transfer may go without a byte.
const DefaultStallTimeout = 30 * time.Second

// Client talks to the image service, through the proxy that the environment names.
type Client struct {
	// CAFile adds to the system's roots. It is read for each request, so it can be rotated.
	CAFile string
	// ScratchDir holds downloads; empty means the system's temporary directory.
	ScratchDir string
	// StallTimeout defaults to DefaultStallTimeout.
	StallTimeout time.Duration
}

// Image is a verified ISO in a scratch file that has no name, so that not even a crash leaves it behind.
type Image struct {
	SHA256       string
	Size         int64
	LastModified string

	file *os.File
}

// Reader reads the image from its start.
func (i *Image) Reader() io.Reader { return io.NewSectionReader(i.file, 0, i.Size) }

// Progress is told how many bytes are done. total is zero if unknown.
type Progress func(done, total int64)

var (
	errStalled   = errors.New("stalled")
	errRedirects = errors.New("it keeps redirecting")
)

func (c *Client) request(ctx context.Context, method, address, since string) (*http.Response, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, problem.Config("InvalidISOCA", "--iso-ca-file: %s is unreadable or holds no PEM certificate; correct it", c.CAFile)
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSpace(address), nil)
	if err != nil || req.URL.Host == "" {
		return nil, problem.Config("InvalidISOURL", "the InfraEnv's isoDownloadURL is not a URL; check assisted-service")
	}
	if since != "" {
		req.Header.Set("If-Modified-Since", since)
	}
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
	}, CheckRedirect: withoutReferer}
	res, err := client.Do(req)
	if err != nil {
		return nil, transportProblem(ctx, req.URL.Host, err)
	}
	return res, nil
}

// withoutReferer follows a redirect without telling its target the URL, and so the credential, that led there.
func withoutReferer(req *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	if len(via) >= maxRedirects {
		return errRedirects
	}
	req.Header.Del("Referer")
	return nil
}

// transportProblem quotes only errors of types that cannot carry a URL; a redirect's error, for one, does.
func transportProblem(ctx context.Context, host string, err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem.Config("ImageServiceUntrusted", "the image service %s is not trusted: %v; give the hub's ingress CA to --iso-ca-file",
			host, untrusted.Err)
	}
	cause := "the connection broke"
	if errors.Is(context.Cause(ctx), errStalled) {
		cause = "it stopped sending"
	} else if errors.Is(err, errRedirects) {
		cause = errRedirects.Error()
	} else if dns, ok := errors.AsType[*net.DNSError](err); ok {
		cause = dns.Err
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	}
	return problem.Config("DownloadFailed", "cannot download the ISO from %s: %s; check the image service, the network and the proxy", host, cause)
}

// watchdog cancels the context when kick has not been called for a while.
func (c *Client) watchdog(ctx context.Context) (_ context.Context, kick, stop func()) {
	timeout := c.StallTimeout
	if timeout == 0 {
		timeout = DefaultStallTimeout
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(errStalled) })
	return ctx, func() { timer.Reset(timeout) }, func() { timer.Stop(); cancel(nil) }
}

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
	ctx, _, stop := c.watchdog(ctx)
	defer stop()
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
	case http.StatusMethodNotAllowed, http.StatusNotImplemented, http.StatusForbidden: // HEAD alone may be refused
	default:
		err = statusProblem(res)
	}
	offer.Unchanged = lastModified != "" && offer.LastModified == lastModified
	return offer, metrics.ISOOperations.Count("check", err)
}

func statusProblem(res *http.Response) error {
	return problem.Config("DownloadFailed", "the image service %s answered %d %s; check it and the InfraEnv",
		res.Request.URL.Host, res.StatusCode, http.StatusText(res.StatusCode))
}

// download streams the ISO to a scratch file while hashing it.
func (c *Client) download(ctx context.Context, address string, progress Progress) (image *Image, err error) {
	defer func() { err = metrics.ISOOperations.Count("download", err) }()
	ctx, kick, stop := c.watchdog(ctx)
	defer stop()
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
	file, err := os.CreateTemp(c.ScratchDir, "poolforge-*.iso")
	if err != nil {
		return nil, scratchProblem(err)
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	if err = os.Remove(file.Name()); err != nil {
		return nil, scratchProblem(err)
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), Watch(io.LimitReader(res.Body, MaxSize+1), func(done int64) {
		kick()
		progress(done, max(res.ContentLength, 0))
	}))
	if _, local := errors.AsType[*os.PathError](err); local {
		return nil, scratchProblem(err)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, invalid("was cut short")
	} else if err != nil {
		return nil, transportProblem(ctx, res.Request.URL.Host, err)
	}
	if err = verify(file, size); err != nil {
		return nil, err
	}
	return &Image{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size, LastModified: res.Header.Get("Last-Modified"), file: file}, nil
}

// verify reads the ISO 9660 volume descriptor, whose size field also exposes a cut that HTTP did not.
func verify(file io.ReaderAt, size int64) error {
	const sector, primary = 2048, 1
	descriptor := make([]byte, sector)
	_, err := file.ReadAt(descriptor, 16*sector)
	switch {
	case size == 0:
		return invalid("is empty")
	case size > MaxSize:
		return invalid("is larger than 10 GiB")
	case err != nil || string(descriptor[1:6]) != "CD001":
		return invalid("is not an ISO 9660 image, but perhaps a proxy's or a login page")
	case descriptor[0] == primary && int64(binary.LittleEndian.Uint32(descriptor[80:]))*sector > size:
		return invalid("was cut short")
	}
	return nil
}

func invalid(what string) error {
	return problem.Config("InvalidISO", "the download %s; check the image service and any proxy before it", what)
}

func scratchProblem(err error) error {
	if path, ok := errors.AsType[*os.PathError](err); ok {
		err = fmt.Errorf("%s: %w", path.Op, path.Err)
	}
	return problem.Config("ScratchUnusable", "cannot store the download (%w); give --scratch-dir a writable directory with room", err)
}

// Watch calls seen with the running total as r is read.
func Watch(r io.Reader, seen func(done int64)) io.Reader { return &watched{r: r, seen: seen} }

type watched struct {
	r    io.Reader
	seen func(int64)
	done int64
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.done += int64(n)
	w.seen(w.done)
	return n, err
}
