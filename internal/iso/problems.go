package iso

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"

	"github.com/poolforge/poolforge/internal/problem"
)

var (
	errStalled   = errors.New("it stopped sending")
	errRedirects = errors.New("it keeps redirecting")
)

// transportProblem explains a request that got no answer, or only part of one.
func transportProblem(ctx context.Context, host string, err error) error {
	// The client puts the URL before the list's refusal.
	if refusal, ok := errors.AsType[*problem.Problem](err); ok {
		return fmt.Errorf("downloading for the InfraEnv: %w", refusal)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem.Config("ImageServiceUntrusted", "the image service %s is not trusted: %v; give the hub's ingress CA to --iso-ca-file",
			host, untrusted.Err)
	}
	return problem.Config("DownloadFailed", "cannot download the ISO from %s: %s; check the image service, the network and the proxy",
		host, causeWithoutURL(ctx, err))
}

// causeWithoutURL quotes only errors of types that cannot carry a URL. The error of a redirect, for one, does.
func causeWithoutURL(ctx context.Context, err error) string {
	if errors.Is(context.Cause(ctx), errStalled) {
		return errStalled.Error()
	}
	if errors.Is(err, errRedirects) {
		return errRedirects.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.Err
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "the connection broke"
}

// bodyProblem explains a failure to read the body of an answer.
func bodyProblem(ctx context.Context, res *http.Response, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("was cut short")
	}
	return transportProblem(ctx, res.Request.URL.Host, err)
}

func statusProblem(res *http.Response) error {
	return problem.Config("DownloadFailed", "the image service %s answered %d %s; check it and the InfraEnv",
		res.Request.URL.Host, res.StatusCode, http.StatusText(res.StatusCode))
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
