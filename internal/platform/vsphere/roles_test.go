package vsphere_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	govc "github.com/vmware/govmomi/cli"
	_ "github.com/vmware/govmomi/cli/folder"
	_ "github.com/vmware/govmomi/cli/permissions"
	_ "github.com/vmware/govmomi/cli/role"
	"github.com/vmware/govmomi/object"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// TestMain lets the test binary be govc, whose commands are packages of govmomi.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "govc" {
		os.Exit(govc.Run(os.Args[1:]))
	}
	m.Run()
}

func (s *site) runRoleScript(args ...string) {
	s.t.Helper()
	self, err := os.Executable()
	s.must(err)
	dir := s.t.TempDir()
	s.must(os.Symlink(self, filepath.Join(dir, "govc")))
	account, _ := s.Credentials()
	script := exec.CommandContext(s.t.Context(), "../../../deploy/vsphere-roles.sh", slices.Concat([]string{
		"--account", account, "--datacenter", "/DC0", "--folder", "/DC0/vm/demo", "--resource-pool", "/DC0/host/" + vcenter.ResourcePoolA,
		"--network", "/DC0/network/" + vcenter.Network,
	}, args)...)
	script.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "GOVC_URL=" + s.AdminURL(), "GOVC_PERSIST_SESSION=false", "HOME=" + dir}
	output, err := script.CombinedOutput()
	require.NoError(s.t, err, string(output))
}

func TestTheRoleScriptMakesAnAccountThatWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.SetAccount(nil)
	s.runRoleScript("--datastore", "/DC0/datastore/"+vcenter.DatastoreCluster, "--iso-datastore", "/DC0/datastore/"+vcenter.ISODatastore)
	require.NoError(t, s.checkPrivileges())
	require.NoError(t, s.wholeLife())

	// Run again, with every option and one datastore for both uses.
	for _, feature := range slices.DeleteFunc(features(), func(f vsphere.Feature) bool { return f == vsphere.ForTags || f == vsphere.ForStoragePolicy }) {
		s.useFeature(feature)
	}
	s.SetAccount(nil)
	s.spec.VSphere.DatastoreCluster = ""
	s.spec.VSphere.Datastore = vcenter.VSANDatastore
	vsan := "/DC0/datastore/" + vcenter.VSANDatastore
	s.runRoleScript("--datastore", vsan, "--iso-datastore", vsan, "--cluster", "/DC0/host/"+vcenter.ClusterA,
		"--eject", "--storage-policy", "--tags", "--tpm", "--vsan")
	require.NoError(t, s.checkPrivileges())
	require.NoError(t, s.wholeLife())

	roleOf := map[vsphere.Scope]string{
		vsphere.OnFolder: "folder", vsphere.OnNewFolder: "folder", vsphere.OnResourcePool: "resource-pool", vsphere.OnCluster: "cluster",
		vsphere.OnDatastore: "disks", vsphere.OnISODatastore: "isos", vsphere.OnDatacenter: "datacenter", vsphere.OnNetwork: "network",
		vsphere.OnRoot: "root", vsphere.OnTags: "tags",
	}
	var listed, granted []string
	for _, row := range vsphere.Privileges() {
		listed = append(listed, fmt.Sprint("poolforge-", roleOf[row.On], " ", row.ID))
	}
	roles, err := object.NewAuthorizationManager(s.Admin.Client).RoleList(t.Context())
	require.NoError(t, err)
	for _, role := range roles {
		for _, id := range role.Privilege {
			if strings.HasPrefix(role.Name, "poolforge-") && role.Name != "poolforge-isos-and-disks" && !strings.HasPrefix(id, "System.") {
				granted = append(granted, role.Name+" "+id)
			}
		}
	}
	assert.ElementsMatch(t, listed, granted)
}
