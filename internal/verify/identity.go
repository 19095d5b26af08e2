package verify

import (
	"crypto/rand"
	"strings"

	"github.com/google/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

const namePrefix = "poolforge-verify-"

// identity tells a run's things from all others. They all derive from it, so that not even an edited
// Lease can point a cleanup at a pool's VM or directory.
type identity struct {
	pool client.ObjectKey
	// name is the VM's, the host's and the Lease's.
	name string
}

func newIdentity(pool client.ObjectKey) identity {
	return identity{pool: pool, name: namePrefix + strings.ToLower(rand.Text()[:10])}
}

// markerPool stands where a pool's VM has "<namespace>/<name>". No namespace contains a colon,
// so no pool adopts the VM or lists it as a stray.
func markerPool(pool client.ObjectKey) string { return "verify:" + pool.String() }

func (id identity) marker(disks int) platform.Marker {
	return platform.Marker{UID: id.instanceUUID(), Name: id.name, Pool: markerPool(id.pool), Disks: disks}
}

func (id identity) marks(vm *vsphere.VM) bool { return vm.Marker == id.marker(vm.Marker.Disks) }

func (id identity) biosUUID() string     { return id.derive("bios") }
func (id identity) instanceUUID() string { return id.derive("instance") }

func (id identity) derive(purpose string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(markerPool(id.pool)+"/"+id.name+"/"+purpose)).String()
}

// isoPaths are the places on a datastore that a run uses.
type isoPaths struct{ directory, partial, whole vsphere.File }

// isoPaths lie in a top-level directory, so that no parent stays behind. Its name differs from that of the VM's own.
func (id identity) isoPaths(store vsphere.Datastore) isoPaths {
	directory := id.isoDirectory()
	return isoPaths{
		directory: vsphere.File{Datastore: store, Path: directory},
		partial:   vsphere.File{Datastore: store, Path: directory + "/discovery.iso.part"},
		whole:     vsphere.File{Datastore: store, Path: directory + "/discovery.iso"},
	}
}

func (id identity) isoDirectory() string { return id.name + "-iso" }
