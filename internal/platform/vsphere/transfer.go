package vsphere

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/problem"
)

var (
	errNoFile          = errors.New("404 Not Found")
	errTransferRefused = errors.New("the transfer was refused")
)

// transfer is one request to a datastore's HTTP interface.
type transfer struct {
	method string
	file   File
	// open, if set, is called for the body of each attempt.
	open func() io.Reader
	size int64
	// receive, if set, is given the body of a successful answer.
	receive func(io.Reader) error
}

// transfer sends a request and returns the length of the answer.
// vCenter answers 401 to an expired login and to a missing privilege alike, so a refused request is repeated only
// if the login turns out to have been the cause.
func (s *Session) transfer(ctx context.Context, t transfer) (int64, error) {
	usedLogin, err := s.soapLogin.ensure(ctx, noneExpired)
	if err != nil {
		return 0, err
	}
	length, err := s.send(ctx, t)
	if !errors.Is(err, errTransferRefused) {
		return length, err
	}
	currentLogin, err := s.confirmLogin(ctx)
	if err != nil {
		return 0, err
	}
	if currentLogin != usedLogin {
		return s.transfer(ctx, t)
	}
	store := t.file.Datastore
	return 0, problem.Config(reasonNoPermission, "vCenter refuses the account access to the files of %s; grant it Datastore.Browse and "+
		"Datastore.FileManagement on that datastore, and on the datacenter %s too", displayed(store.name), displayed(store.datacenterPath))
}

// confirmLogin makes a call that needs no privilege, which renews an expired login, and returns the login's serial.
func (s *Session) confirmLogin(ctx context.Context) (int, error) {
	if _, err := readOne[mo.Folder](ctx, s, s.vim.ServiceContent.RootFolder, "name"); err != nil {
		return 0, err
	}
	return s.soapLogin.ensure(ctx, noneExpired)
}

func (s *Session) send(ctx context.Context, t transfer) (length int64, err error) {
	var body io.Reader
	if t.open != nil {
		body = &sizedSource{reader: t.open(), size: t.size}
	}
	address := object.NewDatastoreURL(*s.soap.URL(), t.file.Datastore.datacenterPath, t.file.Datastore.name, t.file.Path)
	req, err := http.NewRequestWithContext(ctx, t.method, address.String(), body)
	if err != nil {
		return 0, err
	}
	req.ContentLength = t.size
	req.Header.Set("Content-Type", "application/octet-stream")
	metrics.Calls.WithLabelValues("Datastore" + t.method).Inc()
	err = s.soap.Do(ctx, req, func(res *http.Response) error {
		length = res.ContentLength
		switch res.StatusCode {
		case http.StatusOK, http.StatusCreated:
			if t.receive != nil {
				return t.receive(res.Body)
			}
			return nil
		case http.StatusUnauthorized, http.StatusForbidden:
			return errTransferRefused
		case http.StatusNotFound:
			return errNoFile
		}
		return errors.New(res.Status)
	})
	// The client puts the request's address before the source's problem, which it has nothing to do with.
	ofSource, sourceFailed := errors.AsType[*problem.Problem](err)
	if sourceFailed {
		return 0, ofSource
	}
	return length, err
}
