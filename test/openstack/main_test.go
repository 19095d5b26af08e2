// Package openstack tests OpenStack pools. With no flag it runs on the stand-in. With -clouds it runs on real services,
// where each test sees and removes only what it has made.
package openstack

import (
	"flag"
	"testing"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/openstack"
	"github.com/poolforge/poolforge/test/rig"
)

var (
	cloudsFile = flag.String("clouds", "", "a clouds.yaml; without one the tests run on the stand-in")
	cloudName  = flag.String("cloud", "roomy", "its entry for a project with room for 30 servers")
	flavor     = flag.String("flavor", "worker", "the name of a flavor")
	oversized  = flag.String("oversized", "oversized", "the ID of a flavor that fits on no host")
	network    = flag.String("network", "workers", "the name of a network")
	zone       = flag.String("zone", "az1", "one of Nova's zones")
	tightName  = flag.String("tight", "tight", "an entry for an empty project whose quotas the tests may change; empty skips those tests")
	adminName  = flag.String("admin", "admin", "an entry that may change them")
)

func TestMain(m *testing.M) { rig.Main(m, sandbox.HubOptions{Temporal: rig.LeanTemporal()}) }

func onRealCloud() bool { return *cloudsFile != "" }

func account(name string) openstack.Account {
	return openstack.Account{CloudsFile: *cloudsFile, Name: name, Flavor: *flavor, Network: *network}
}

// newRig is for a test that runs on any cloud.
func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	return patient(rig.NewOpenStack(t, account(*cloudName), sandbox.ClusterOptions{}))
}

func patient(r *rig.Rig) *rig.Rig {
	r.Patience = 5 * time.Minute
	if onRealCloud() {
		r.Patience = 15 * time.Minute
	}
	return r
}

// newStandInRig is for a test that needs what only the stand-in can be made to do.
func newStandInRig(t *testing.T) *rig.Rig {
	t.Helper()
	if onRealCloud() {
		t.Skip("this needs the stand-in")
	}
	return newRig(t)
}
