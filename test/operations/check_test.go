package operations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/vmware/govmomi/simulator"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/preflight"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func manifest(r *rig.Rig, edit func(*v1alpha1.VsphereAgentPool)) string {
	pool := r.NewPool()
	pool.APIVersion, pool.Kind = v1alpha1.GroupVersion.String(), "VsphereAgentPool"
	if edit != nil {
		edit(pool)
	}
	text, err := yaml.Marshal(pool)
	r.Must(err)
	return string(text)
}

func secretManifest(r *rig.Rig, password, trust string) string {
	username, _ := r.VCenter.Credentials()
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: %s}\nstringData:\n  server: %q\n  username: %q\n  password: %q\n  %s\n",
		sandbox.SecretName, r.Namespace, r.VCenter.Server, username, password, trust)
}

// findings maps "<result> <check> <reason>" to its messages, over all pools.
type findings map[string]string

func check(r *rig.Rig, sh shell, code int, args ...string) findings {
	r.T.Helper()
	out := sh.poolforge(code, append([]string{"check", "-o", "json", "--iso-ca-file", r.Hub.ImageCAFile}, args...)...)
	_, password := r.VCenter.Credentials()
	assert.NotContains(r.T, out.stdout+out.stderr, password)
	assert.NotContains(r.T, out.stdout+out.stderr, r.Image.Token())
	assert.NotContains(r.T, out.stdout+out.stderr, r.Image.NetworkToken())
	found := findings{}
	for _, report := range decode[struct{ Pools []preflight.Report }](r.T, out.stdout).Pools {
		for _, f := range report.Findings {
			found[strings.TrimSpace(fmt.Sprint(f.Result, " ", f.Check, " ", f.Reason))] += f.Message + "\n"
		}
	}
	return found
}

func TestCheckPassesBeforeTheCRDsExistAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := rig.On(t, bareHub(t), sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub)
	_, password := r.VCenter.Credentials()
	defaulted := manifest(r, func(p *v1alpha1.VsphereAgentPool) { p.Spec.Template, p.Spec.Agent.Role = v1alpha1.TemplateSpec{}, "" })
	file := "\ufeff" + strings.ReplaceAll(secretManifest(r, password, `insecure: "true"`)+"---\n"+defaulted, "\n", "\r\n")

	found := check(r, sh.piping(file), 0, "-f", "-")
	for _, topic := range []string{"manifest", "hardware", "nodepool", "iso", "login", "inventory", "privileges", "space"} {
		assert.Contains(t, found, "ok "+topic)
	}
	assert.Contains(t, found, "skipped temporal")
	assert.Contains(t, found, "warning login CertificateNotVerified", "the file's Secret comes before the hub's")

	assert.EqualValues(t, 1, r.VCenter.Calls()["soap Login"])
	soapSessions, restSessions := r.VCenter.OpenSessions()
	assert.Zero(t, soapSessions+restSessions)
	for call := range r.VCenter.Calls() {
		assert.Regexp(t, `^soap (Retrieve.*|Login|Logout|CreateContainerView|QueryConfigOption.*|HasPrivilegeOnEntities)$`, call)
	}
	var leases coordinationv1.LeaseList
	r.Must(r.Hub.Client.List(t.Context(), &leases))
	for _, lease := range leases.Items {
		assert.Equal(t, "kube-system", lease.Namespace, "only the API server holds a Lease")
	}
	check(r, sh.piping(file), 1, "-f", "-", "--strict")

	assert.Contains(t, sh.poolforge(5, "status").stderr, "poolforge crds")
	applyCRDs(sh)
	sh.piping(file).run(0, "kubectl", "apply", "-f", "-")
	table := sh.poolforge(0, "check", "vap/workers", "-n", r.Namespace, "--iso-ca-file", r.Hub.ImageCAFile).stdout
	assert.Regexp(t, r.Namespace+`/workers +inventory +ok`, table)
}

func TestCheckReportsEverythingAtOnce(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	registry := r.VCenter.Model().Map()
	r.VCenter.Withhold("Resource.AssignVMToPool", "Folder.Create", "Host.Inventory.EditCluster")
	for _, datastore := range registry.All("Datastore") {
		datastore.(*simulator.Datastore).Summary.FreeSpace = 1 << 30
	}
	r.Image.SetFault(images.HTMLPage)
	file := manifest(r, func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.VSphere.Network, p.Spec.VSphere.ISODatastore = "VM Netwerk", "nowhere"
		p.Spec.VSphere.GuestID = "rhel9"
		p.Spec.Template = v1alpha1.TemplateSpec{NumCPUs: 100, CoresPerSocket: 3, MemoryMiB: 4097, DiskGiB: 120}
		p.Spec.Agent.Labels = map[string]string{sandbox.PoolLabel: "other"}
	})
	file = strings.Replace(file, "  template:\n", "  template:\n    numCpus: 8\n", 1)
	sh := shellOn(t, r.Hub).with("TEMPORAL_ADDRESS="+r.Hub.Temporal.Address, "TEMPORAL_NAMESPACE=absent")

	found := check(r, sh, 1, "-f", write(t, t.TempDir(), "pool.yaml", []byte(file)))
	for finding, says := range map[string]string{
		"failed manifest UnknownField":       "spec.template.numCpus",
		"failed manifest InvalidField":       "multiple of coresPerSocket",
		"failed hardware BelowMinimum":       "8192",
		"failed nodepool LabelsNeverMatch":   "other",
		"failed iso InvalidISO":              "login page",
		"failed inventory NetworkNotFound":   vcenter.Network,
		"failed inventory DatastoreNotFound": "spec.vsphere.isoDatastore",
		"failed inventory UnknownGuestID":    "spec.vsphere.guestID",
		"failed inventory VMTooLarge":        "100 CPUs",
		"failed inventory InvalidHardware":   "multiple of 4",
		"failed privileges NoPermission":     "Resource.AssignVMToPool",
		"failed space InsufficientCapacity":  vcenter.DatastoreCluster,
		"failed temporal NamespaceNotFound":  "TEMPORAL_NAMESPACE",
	} {
		assert.Contains(t, found[finding], says, "%s in %v", finding, found)
	}
	assert.Contains(t, found["failed privileges NoPermission"], "Folder.Create")
	assert.NotContains(t, found["failed privileges NoPermission"], "EditCluster", "the pool has no antiAffinity")
}

func TestCheckTriesAWrongPasswordOnce(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub).with("TEMPORAL_ADDRESS=" + r.Hub.Temporal.Address)
	pools := "---\n" + manifest(r, nil) + "---\n" + manifest(r, func(p *v1alpha1.VsphereAgentPool) { p.Name = "second" })

	found := check(r, sh.piping(secretManifest(r, "mistyped", "")+pools), 1, "-f", "-")
	assert.Contains(t, found["failed login CertificateUntrusted"], "ca.crt")
	assert.Zero(t, r.VCenter.FailedLogins(), "no password goes to an untrusted server")

	found = check(r, sh.piping(secretManifest(r, "mistyped", "thumbprint: '"+r.VCenter.Thumbprint()+"'")+pools), 1, "-f", "-", "--task-queue", r.Namespace)
	assert.Equal(t, 2, strings.Count(found["failed login LoginRefused"], "\n"), found)
	assert.Equal(t, 1, r.VCenter.FailedLogins())
	assert.Contains(t, found, "skipped inventory")
	assert.Contains(t, found, "failed nodepool NodePoolTaken")
	assert.Contains(t, found, "warning temporal NoWorker")
}

func TestCheckRefusesIncompleteManifests(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub)
	found := check(r, sh.piping(strings.Replace(manifest(r, nil), "numCPUs: 4", "numCPUs: four", 1)), 1, "-f", "-")
	assert.Contains(t, found["failed manifest InvalidField"], "spec.template.numCPUs")
	assert.Contains(t, found, "skipped login")

	found = check(r, sh.piping(secretManifest(r, "x", "insecure: true")+"---\n"+manifest(r, nil)), 1, "-f", "-")
	assert.Contains(t, found["failed login SecretUnreadable"], "quotes")
	assert.Contains(t, sh.piping(manifest(r, nil)).poolforge(2, "check", "-f", "-", "-n", "other").stderr, "leave out -n")
	assert.Contains(t, sh.poolforge(2, "check", "-f", "-").stderr, "no object of the kind")
}

func TestCheckKeepsToTheWorkersLists(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})

	found := check(r, shellOn(t, r.Hub).piping(manifest(r, nil)), 1, "-f", "-",
		"--allowed-vcenters=vcenter.example.com", "--allowed-image-hosts=images.example.com", "--watch-namespaces="+r.Namespace)

	assert.Contains(t, found["failed login EndpointNotAllowed"], r.VCenter.Server)
	assert.Contains(t, found["failed iso EndpointNotAllowed"], "allowed.imageHosts")
	assert.Contains(t, found["failed nodepool NamespaceNotGranted"], r.ControlPlaneNamespace)
	assert.Empty(t, r.VCenter.Calls())
	assert.Zero(t, r.Image.Stats())
}
