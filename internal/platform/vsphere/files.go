package vsphere

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

// Datastore is a datastore found in the inventory.
type Datastore struct {
	ID string

	name, datacenterPath string
	datacenter           moRef
	url                  string
	// namespaced says that it is vSAN or vVol.
	namespaced bool
}

func datastoreOf(n *node) Datastore {
	dc := n.datacenter()
	return Datastore{ID: n.ref.Value, name: n.name, datacenterPath: dc.path(), datacenter: dc.ref, url: n.datastore.Url, namespaced: n.namespaced}
}

func (d Datastore) ref() moRef { return moRef{Type: "Datastore", Value: d.ID} }

// Datastore returns the datastore with an ID, if the inventory has it.
func (inv *Inventory) Datastore(id string) (Datastore, bool) {
	n := inv.nodes[moRef{Type: "Datastore", Value: id}]
	if n == nil || n.datacenter() == nil {
		return Datastore{}, false
	}
	return datastoreOf(n), true
}

// File is a path on a datastore.
type File struct {
	Datastore Datastore
	Path      string
}

func (f File) String() string { return "[" + f.Datastore.name + "] " + f.Path }

// Absent is the size of a file that does not exist.
const Absent = -1

// Size returns the size of a file, or Absent. An answer up to maxAge old will do.
func (s *Session) Size(ctx context.Context, f File, maxAge time.Duration) (int64, error) {
	return s.files.get(f, maxAge, func() (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		size, err := s.transfer(ctx, transfer{method: http.MethodHead, file: f})
		if errors.Is(err, errNoFile) {
			return Absent, nil
		}
		return size, s.explain("looking for "+f.String(), err)
	})
}

// Upload writes size bytes to a file. A failed upload may leave part of it behind.
func (s *Session) Upload(ctx context.Context, f File, open func() io.Reader, size int64) error {
	err := s.makeDirectory(ctx, f)
	if err == nil {
		_, err = s.transfer(ctx, transfer{method: http.MethodPut, file: f, open: open, size: size})
	}
	return s.explain(fmt.Sprintf("uploading to [%s] %s", f.Datastore.name, path.Dir(f.Path)), metrics.ISOOperations.Count("upload", err))
}

// Copy duplicates a file inside vCenter.
func (s *Session) Copy(ctx context.Context, from, to File) error {
	err := s.makeDirectory(ctx, to)
	if err == nil {
		err = s.run(ctx, func() (*object.Task, error) {
			return object.NewFileManager(s.vim).CopyDatastoreFile(ctx, from.String(), s.datacenter(from), to.String(), s.datacenter(to), true)
		})
	}
	return s.explain("copying "+from.String(), metrics.ISOOperations.Count("copy", err))
}

// Rename moves a file, replacing any at the destination.
func (s *Session) Rename(ctx context.Context, from, to File) error {
	defer s.files.forget()
	return s.explain("renaming to "+to.String(), s.run(ctx, func() (*object.Task, error) {
		return object.NewFileManager(s.vim).MoveDatastoreFile(ctx, from.String(), s.datacenter(from), to.String(), s.datacenter(to), true)
	}))
}

// Remove deletes a file. One that is gone already is no error.
func (s *Session) Remove(ctx context.Context, f File) error {
	defer s.files.forget()
	err := s.run(ctx, func() (*object.Task, error) {
		return object.NewFileManager(s.vim).DeleteDatastoreFile(ctx, f.String(), s.datacenter(f))
	})
	if is[*types.FileNotFound](err) {
		return nil
	}
	return s.explain("deleting "+f.String(), metrics.ISOOperations.Count("delete", err))
}

func (s *Session) datacenter(f File) *object.Datacenter {
	return object.NewDatacenter(s.vim, f.Datastore.datacenter)
}
