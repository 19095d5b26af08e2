package vcenter

import (
	"net/http"
	"net/http/httptest"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// The simulator's own locks do not keep a reader from a change that is half made. It lists a new VM and then
// configures it without the VM's lock, and its searches, views and traversals take no lock at all.

// alone makes a change while the product reads nothing and no other change is made. The change must not wait for a
// request, and its caller must not hold the lock of a simulator object.
func (v *VCenter) alone(change func()) {
	v.inventory.Lock()
	defer v.inventory.Unlock()
	change()
}

// askSimulator passes one of the product's SOAP calls on. A view searches the whole inventory for each new task, so
// starting one counts as a read. The intercepted calls lock for themselves, and a wait for updates must not.
func (v *VCenter) askSimulator(method string, r *http.Request) *httptest.ResponseRecorder {
	switch method {
	case "RetrieveProperties", "RetrievePropertiesEx", "FindAllByUuid", "CreateContainerView",
		"SearchDatastoreSubFolders_Task", "CopyDatastoreFile_Task":
		v.inventory.RLock()
		defer v.inventory.RUnlock()
	case "CreateFolder", "ReconfigureComputeResource_Task":
		v.inventory.Lock()
		defer v.inventory.Unlock()
	}
	return wire.Record(v.model.Service.ServeMux, r)
}
