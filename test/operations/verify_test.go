package operations

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/internal/verify"
	"github.com/poolforge/poolforge/test/rig"
)

// TestVerify runs on a hub with neither Temporal nor Poolforge's CRDs.
func TestVerify(t *testing.T) {
	t.Parallel()
	hub := bareHub(t)
	verifyPasses(t, hub)
	verifyFails(t, hub)
	verifyIsInterrupted(t, hub)
	onSite(t, hub, "refuses before making anything", verifyRefuses)
	onSite(t, hub, "refuses a user who could not release", verifyRefusesAUser)
	onSite(t, hub, "names failing validations", verifyNamesValidations)
	onSite(t, hub, "names a refused spec", verifyNamesARefusedSpec)
	onSite(t, hub, "makes no folder", verifyMakesNoFolder)
	onSite(t, hub, "removes an Agent that registers at the last moment", verifyRemovesALateAgent)
	onSite(t, hub, "keeps a VM that a Machine has bound", verifyKeepsABoundVM)
	onSite(t, hub, "frees a Machine that is deleted", verifyFreesADeletedMachine)
	onSite(t, hub, "restarts a VM that is bound after its fence", verifyProvesAgainAfterThePowerOff)
	onSite(t, hub, "restarts a VM that is bound as it stops", verifyRestartsABoundVM)
	onSite(t, hub, "names what it could not remove", verifyNamesLeftovers)
	onSite(t, hub, "fails outright if it cannot release after its timeout", verifyFailsWithLeftoversOfATimeout)
	onSite(t, hub, "keeps an ISO that another VM has", verifyKeepsAnISOInUse)
	onSite(t, hub, "erases only its own disks", verifyErasesOnlyItsOwnDisks)
	onSite(t, hub, "keeps a VM whose snapshot holds a volume", verifyKeepsAVolumeInASnapshot)
	onSite(t, hub, "keeps a VM whose BIOS UUID has changed", verifyKeepsAChangedVM)
	onSite(t, hub, "cleans up after a kill during the create", verifyCleansUpACreate)
	onSite(t, hub, "cleans up only what a dead run made", verifyCleansUpOnlyItsOwn)
}

func verifyPasses(t *testing.T, hub *sandbox.Hub) {
	for _, c := range []struct {
		name string
		// arrange prepares the site and points the pool at it.
		arrange func(*trialSite, *v1alpha1.VsphereAgentPool)
		args    []string
		// examine looks at the VM as it runs.
		examine func(*trialSite, vcenter.VM)
	}{
		{
			name: "on a DRS cluster",
			arrange: func(s *trialSite, p *v1alpha1.VsphereAgentPool) {
				_, err := s.VCenter.CreateTag(s.T.Context(), "team", "platform")
				s.Must(err)
				p.Spec.VSphere.VMTags = []string{"team/platform"}
				p.Spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 200}}
			},
			examine: func(s *trialSite, vm vcenter.VM) {
				tags, err := s.VCenter.Tags(s.T.Context(), vm)
				assert.NoError(s.T, err)
				assert.Len(s.T, tags, 1)
				assert.Len(s.T, vm.Disks(), 2)
				assert.Contains(s.T, vm.ISO, vm.Name+"-iso/")
			},
		},
		{
			name: "on a vSAN cluster without DRS",
			arrange: func(s *trialSite, p *v1alpha1.VsphereAgentPool) {
				s.Must(s.VCenter.EnableVSAN(s.T.Context(), vcenter.ClusterA))
				s.Must(s.VCenter.SetDRS(s.T.Context(), vcenter.ClusterA, vcenter.DRSOff))
				s.VCenter.SetHostState(s.VCenter.Hosts(vcenter.ClusterA)[0], vcenter.HostInMaintenance)
				p.Spec.VSphere.DatastoreCluster = ""
				p.Spec.VSphere.Datastore = vcenter.VSANDatastore
				p.Spec.VSphere.ISODatastore = vcenter.VSANDatastore
			},
			examine: func(s *trialSite, vm vcenter.VM) {
				assert.Regexp(s.T, `^\[`+vcenter.VSANDatastore+`\] [0-9a-f-]{35,36}/discovery.iso$`, vm.ISO)
				assert.NotEqual(s.T, s.VCenter.Hosts(vcenter.ClusterA)[0], vm.Host)
			},
		},
		{
			name: "in the chosen failure domain",
			arrange: func(s *trialSite, p *v1alpha1.VsphereAgentPool) {
				s.VCenter.AllowISOsOn(vcenter.Datastore)
				p.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{
					{Name: "east"}, {Name: "west", ResourcePool: vcenter.ResourcePoolB, ISODatastore: vcenter.Datastore},
				}
			},
			args: []string{"--failure-domain", "west"},
			examine: func(s *trialSite, vm vcenter.VM) {
				assert.Contains(s.T, vm.ResourcePool, vcenter.ClusterB)
				assert.Contains(s.T, vm.ISO, "["+vcenter.Datastore+"]")
			},
		},
	} {
		onSite(t, hub, "passes "+c.name, func(t *testing.T, s *trialSite) {
			s.usePool(func(p *v1alpha1.VsphereAgentPool) { c.arrange(s, p) })
			s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
			s.Must(s.Scale(t.Context(), 1))
			run := s.start(c.args...)
			run.says("held for the test")
			vm := s.onlyVM()
			c.examine(s, vm)
			s.Until("the Agent has its hostname", func() bool { return len(s.Agents()) == 1 && s.Agents()[0].Spec.Hostname == vm.Name })
			agent := s.Agents()[0]
			assert.Equal(t, "worker", agent.Spec.Role)
			assert.Equal(t, len(vm.Disks()) > 1, agent.Spec.InstallationDiskID != "")
			assert.False(t, agent.Spec.Approved)
			assert.NotContains(t, agent.Labels, sandbox.PoolLabel)
			s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })

			result := run.ends(0)
			for _, step := range []string{"check", "download", "upload", "create", "boot", "register", "validate", "release"} {
				assert.Regexp(t, `(?m)^`+step+` +ok +[\d.]+m?s +\S`, run.stdout.String())
			}
			assert.Contains(t, result.Versions.VCenter, "vCenter")
			assert.Regexp(t, `^v1\.`, result.Versions.Kubernetes)
			assert.Regexp(t, `^vmx-`, result.Versions.VMHardware)
			assert.Equal(t, strings.TrimSpace(s.sh.poolforge(0, "version").stdout), result.Versions.Poolforge)
			assert.NotContains(t, run.stderr.String(), "\r", "there is no terminal")
			assert.Equal(t, 1, s.VCenter.Count(vcenter.Create))
			s.assertNothingLeft()
		})
	}
}

func verifyFails(t *testing.T, hub *sandbox.Hub) {
	full := func(moment vcenter.CapacityFault) func(*trialSite) *trial {
		return func(s *trialSite) *trial {
			s.Must(s.VCenter.SetCapacityFault(s.T.Context(), vcenter.ResourcePoolA, moment))
			return s.start()
		}
	}
	for _, c := range []struct {
		name  string
		start func(*trialSite) *trial
		code  int
		fault string
	}{
		{"with a download cut short", func(s *trialSite) *trial {
			s.Image.SetFault(images.Truncated)
			return s.start()
		}, 1, "download InvalidISO"},
		{"with a refused rename", func(s *trialSite) *trial {
			s.refuse("*", "MoveDatastoreFile_Task")
			return s.start()
		}, 1, "upload NoPermission"},
		{"with no room to create", full(vcenter.FullAtCreate), 1, "create InsufficientCapacity"},
		{"with no room to power on", full(vcenter.FullAtPowerOn), 1, "boot InsufficientCapacity"},
		{"with the create call's reply lost", func(s *trialSite) *trial {
			s.VCenter.SetDelays(vcenter.Delays{Create: 2 * time.Second})
			return s.startUntil("CreateVM_Task", func(*trial) bool { return true })
		}, 1, "create VCenterUnreachable"},
		{"with autoApprove turned on meanwhile", func(s *trialSite) *trial {
			return s.startUntil("CreateVM_Task", func(*trial) bool {
				assert.NoError(s.T, s.patchInfraEnv(`{"spec":{"agentApproval":{"autoApprove":true}}}`))
				return false
			})
		}, 1, "boot InfraEnvAutoApproves"},
		{"at its timeout", func(s *trialSite) *trial {
			s.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
			return s.start("--timeout", "2s")
		}, 4, "TimedOut"},
	} {
		onSite(t, hub, "fails "+c.name, func(t *testing.T, s *trialSite) {
			result := c.start(s).ends(c.code)
			assert.Contains(t, faultsOf(result), c.fault)
			assert.Empty(t, result.Left)
			assert.Zero(t, s.VCenter.RunningTasks())
			s.assertNothingLeft()
		})
	}
}

func (s *trialSite) patchInfraEnv(patch string) error {
	return s.Hub.Patch(s.T.Context(), actors.InfraEnvKind.Object(s.AgentNamespace, sandbox.InfraEnvName), patch)
}

func verifyIsInterrupted(t *testing.T, hub *sandbox.Hub) {
	at := func(write string) func(*trialSite) *trial {
		return func(s *trialSite) *trial {
			s.VCenter.SetDelays(vcenter.Delays{Create: time.Second, PowerOn: time.Second})
			return s.startUntil(write, func(run *trial) bool {
				run.signal(os.Interrupt)
				return false
			})
		}
	}
	for name, start := range map[string]func(*trialSite) *trial{
		"during the download": func(s *trialSite) *trial {
			s.Image.SetFault(images.Stalled)
			run := s.start()
			run.says("download  started")
			run.signal(os.Interrupt)
			return run
		},
		"while the directory is made": at("MakeDirectory"),
		"during the upload": func(s *trialSite) *trial {
			s.Image.SetSize(128 << 20)
			run := s.start()
			s.Until("the upload has begun", func() bool { return s.VCenter.Calls()["datastore PUT"] > 0 })
			run.signal(os.Interrupt)
			return run
		},
		"while the create task runs":   at("CreateVM_Task"),
		"while the power-on task runs": at("PowerOnVM_Task"),
		"with its terminal and its pipe gone": func(s *trialSite) *trial {
			// Under nohup the command would inherit an ignored SIGHUP. A signal that the test handles is reset instead.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
			s.Tune(func(b *actors.Behavior) { b.InventoryDelay = time.Hour })
			reader, writer, err := os.Pipe()
			s.Must(err)
			run := s.prepare()
			run.cmd.Stderr = writer
			s.Must(run.cmd.Start())
			s.Must(writer.Close())
			s.Until("the Agent has registered", func() bool { return len(s.Agents()) == 1 })
			s.Must(reader.Close())
			run.signal(syscall.SIGHUP)
			return run
		},
	} {
		onSite(t, hub, "is interrupted "+name, func(t *testing.T, s *trialSite) {
			assert.Contains(t, faultsOf(start(s).ends(1)), "Interrupted")
			assert.Zero(t, s.VCenter.RunningTasks())
			s.assertNothingLeft()
		})
	}
}

func verifyRefuses(t *testing.T, s *trialSite) {
	pool := s.source[1]
	for says, args := range map[string][]string{
		"choose a file that you can write": {"--report", filepath.Join(t.TempDir(), "absent", "report.json")},
		"would overwrite":                  {"--report", pool},
		"needs the name of a file":         {"--report", ""},
		"cannot be negative":               {"--timeout", "-1s"},
		"has no failure domains":           {"--failure-domain", "east"},
		"name one of: workers, second":     {"-f", write(t, t.TempDir(), "second.yaml", []byte(manifest(s.Rig, func(p *v1alpha1.VsphereAgentPool) { p.Name = "second" })))},
	} {
		assert.Contains(t, s.sh.poolforge(2, append([]string{"verify", "-f", pool}, args...)...).stderr, says)
	}
	assert.Contains(t, s.verify(3, "absent").Error, "there is no pool absent")
	assert.Contains(t, s.sh.poolforge(5, "verify", "workers").stderr, "poolforge crds")
	assert.Zero(t, s.VCenter.Calls().Total())

	s.Must(s.patchInfraEnv(`{"spec":{"agentApproval":{"autoApprove":true}}}`))
	refused := s.verify(1)
	assert.Contains(t, faultsOf(refused), "check InfraEnvAutoApproves")
	assert.NotEmpty(t, refused.Versions.VCenter)
	s.Must(s.patchInfraEnv(`{"spec":{"agentApproval":null,"clusterRef":{"name":"other","namespace":"other"}}}`))
	assert.Contains(t, faultsOf(s.verify(1)), "check InfraEnvBound")
	s.Must(s.patchInfraEnv(`{"spec":{"clusterRef":null}}`))

	s.source = []string{"-f", pool, "-f", write(t, t.TempDir(), "secret.yaml", []byte(secretManifest(s.Rig, "mistyped", `insecure: "true"`)))}
	assert.Contains(t, faultsOf(s.verify(1)), "check LoginRefused")
	assert.Equal(t, 1, s.VCenter.FailedLogins())
	s.source = []string{"-f", write(t, t.TempDir(), "pool.yaml", []byte(strings.Replace(manifest(s.Rig, nil), "numCPUs: 4", "numCPUs: four", 1)))}
	assert.Contains(t, faultsOf(s.verify(1)), "check InvalidField")

	assert.Zero(t, s.VCenter.Calls().Total("soap MakeDirectory", "soap CreateFolder", "soap CreateVM", "datastore"))
	s.assertNothingLeft()
}

// verifyRefusesAUser also holds the permissions in docs/commands.md to be enough.
func verifyRefusesAUser(t *testing.T, s *trialSite) {
	rule := func(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
	}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Rules: []rbacv1.PolicyRule{
		rule("", []string{"secrets"}, "get"),
		rule("hypershift.openshift.io", []string{"hostedclusters", "nodepools"}, "get"),
		rule("coordination.k8s.io", []string{"leases"}, "create", "list", "patch", "delete"),
		rule("cluster.x-k8s.io", []string{"machines"}, "get", "list"),
		rule("capi-provider.agent-install.openshift.io", []string{"agentmachines"}, "get", "list"),
		rule("agent-install.openshift.io", []string{"infraenvs"}, "get"),
		rule("agent-install.openshift.io", []string{"agents"}, "get", "list", "patch"),
	}}
	s.Must(s.Hub.Client.Create(t.Context(), role))
	for _, namespace := range s.Namespaces() {
		s.Must(s.Hub.Client.Create(t.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "verifier"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: "verifier"}},
		}))
	}
	config, err := clientcmd.LoadFromFile(s.Hub.Kubeconfig)
	s.Must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "verifier"
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	s.Must(clientcmd.WriteToFile(*config, kubeconfig))

	assert.Contains(t, faultsOf(s.verify(5, "--kubeconfig", kubeconfig)), `cannot delete resource "agents"`)
	assert.Zero(t, s.VCenter.Count(vcenter.Create))

	role.Rules = append(role.Rules, rule("agent-install.openshift.io", []string{"agents"}, "delete"))
	s.Must(s.Hub.Client.Update(t.Context(), role))
	s.verify(0, "--kubeconfig", kubeconfig)
	s.assertNothingLeft()
}

func verifyNamesValidations(t *testing.T, s *trialSite) {
	const complaint = "Host couldn't synchronize with any NTP server"
	s.Tune(func(b *actors.Behavior) { b.FailValidation = complaint })
	run := s.start()
	run.says(complaint)
	run.signal(os.Interrupt)
	assert.Regexp(t, "validate Interrupted: .*"+complaint, faultsOf(run.ends(1)))
	s.assertNothingLeft()
}

func verifyNamesARefusedSpec(t *testing.T, s *trialSite) {
	s.usePool(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Agent.Role = "arbiter" })
	run := s.start()
	run.says("arbiter is not a host role")
	run.signal(os.Interrupt)
	assert.Regexp(t, "validate Interrupted: .*refuses.*arbiter", faultsOf(run.ends(1)))
	s.assertNothingLeft()
}

func verifyMakesNoFolder(t *testing.T, s *trialSite) {
	_, err := s.VCenter.EnsureFolder(t.Context(), "theirs")
	s.Must(err)
	s.usePool(func(p *v1alpha1.VsphereAgentPool) { p.Spec.VSphere.Folder = "theirs/new/deeper" })
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
	run := s.start()
	assert.Equal(t, "/"+vcenter.Datacenter+"/vm/theirs", s.onlyVM().Folder)
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })
	run.ends(0)

	_, err = s.VCenter.Finder.Folder(t.Context(), "/"+vcenter.Datacenter+"/vm/theirs/new")
	assert.ErrorContains(t, err, "not found")
	s.assertNothingLeft()
}

func verifyRemovesALateAgent(t *testing.T, s *trialSite) {
	s.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	run := s.start()
	run.says("no Agent has registered yet")
	vm := s.onlyVM()
	run.signal(os.Interrupt)
	run.says("at the last moment")
	require.Empty(t, s.VCenter.VMs())
	agent := actors.AgentKind.Object(s.AgentNamespace, actors.AgentName(vm.UUID))
	agent.Object["spec"] = map[string]any{"approved": false, "role": ""}
	s.Must(s.Hub.Client.Create(t.Context(), agent))
	assert.Contains(t, faultsOf(run.ends(1)), "check DHCP")
	s.assertNothingLeft()
}

// startAndLoseToAMachine starts verify, and has somebody approve its Agent and a Machine make a node of it.
func (s *trialSite) startAndLoseToAMachine() (*trial, vcenter.VM) {
	t := s.T
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
	run := s.start()
	run.says("held for the test")
	vm := s.onlyVM()
	// The process stands still, or it would pass and fence the Agent before a Machine could bind it.
	run.signal(syscall.SIGSTOP)
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })
	s.Must(s.Hub.Patch(t.Context(), actors.AgentKind.Object(s.AgentNamespace, actors.AgentName(vm.UUID)),
		fmt.Sprintf(`{"metadata":{"labels":{%q:%q}},"spec":{"approved":true}}`, sandbox.PoolLabel, sandbox.PoolName)))
	s.Must(s.Scale(t.Context(), 1))
	s.Until("the Agent is installed", func() bool { return s.Agents()[0].Installed() })
	run.signal(syscall.SIGCONT)
	return run, vm
}

func verifyKeepsABoundVM(t *testing.T, s *trialSite) {
	run, vm := s.startAndLoseToAMachine()
	result := run.ends(1)
	assert.Contains(t, faultsOf(result), "release VMInUse")
	assert.Contains(t, fmt.Sprint(result.Left), vm.Name)
	assert.Contains(t, faultsOf(s.verify(1, "--cleanup")), "release VMInUse")
	assert.Zero(t, s.VCenter.Count(vcenter.PowerOff))
	assert.True(t, s.VCenter.HasFile(vm.ISO))

	volume, err := s.VCenter.AttachVolume(t.Context(), vm)
	s.Must(err)
	first := s.deleteOnlyMachine()
	s.Until("the host is back, and only the replacement Machine is left", func() bool {
		claims := s.AgentMachines()
		return len(claims) == 1 && claims[0].Name != first && s.Agents()[0].Status.DebugInfo.State == "known-unbound"
	})
	s.verify(0, "--cleanup")
	assert.Nil(t, s.AgentMachines()[0].Status.AgentRef, "the replacement Machine took the returning host")
	assert.True(t, s.VCenter.HasFile(volume))
	s.assertNothingLeft()
}

// deleteOnlyMachine returns the name of the Machine, which its NodePool then replaces.
func (s *trialSite) deleteOnlyMachine() string {
	name := s.Machines()[0].Name
	s.Must(s.Hub.Client.Delete(s.T.Context(), s.Hub.MachineKind.Object(s.ControlPlaneNamespace, name)))
	return name
}

// The host never comes back here, so the Machine goes only once the cleanup has deleted the Agent.
func verifyFreesADeletedMachine(t *testing.T, s *trialSite) {
	run, _ := s.startAndLoseToAMachine()
	run.ends(1)
	s.Tune(func(b *actors.Behavior) {
		b.HoldDrain = true
		b.ReclaimDelay = time.Hour
	})
	first := s.deleteOnlyMachine()
	cleanup := s.start("--cleanup")
	cleanup.says(first + " to be drained")
	assert.Zero(t, s.VCenter.Count(vcenter.PowerOff))

	s.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
	cleanup.ends(0)
	s.Until("only the replacement Machine is left", func() bool { return len(s.Machines()) == 1 && s.Machines()[0].Name != first })
	s.assertNothingLeft()
}

func verifyProvesAgainAfterThePowerOff(t *testing.T, s *trialSite) {
	run := s.startUntil("PowerOffVM_Task", func(*trial) bool {
		agent := actors.AgentKind.Object(s.AgentNamespace, actors.AgentName(s.VCenter.VMs()[0].UUID))
		assert.NoError(t, s.Hub.Patch(t.Context(), agent, `{"spec":{"clusterDeploymentName":{"namespace":"other","name":"other"}}}`))
		return false
	})
	assert.Contains(t, faultsOf(run.ends(1)), "release VMInUse")
	require.Len(t, s.VCenter.VMs(), 1)
	assert.True(t, s.VCenter.VMs()[0].PoweredOn)
}

func verifyRestartsABoundVM(t *testing.T, s *trialSite) {
	s.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	run := s.startUntil("PowerOffVM_Task", func(*trial) bool {
		agent := actors.AgentKind.Object(s.AgentNamespace, actors.AgentName(s.VCenter.VMs()[0].UUID))
		agent.Object["spec"] = map[string]any{"approved": true, "role": "", "clusterDeploymentName": map[string]any{"name": "other"}}
		assert.NoError(t, s.Hub.Client.Create(t.Context(), agent))
		return false
	})
	run.says("no Agent has registered yet")
	run.signal(syscall.SIGTERM)
	assert.Contains(t, faultsOf(run.ends(1)), "release VMInUse")
	require.Len(t, s.VCenter.VMs(), 1)
	assert.True(t, s.VCenter.VMs()[0].PoweredOn)
}

func verifyNamesLeftovers(t *testing.T, s *trialSite) {
	s.refuse("*", "DeleteDatastoreFile_Task")
	run := s.start()
	result := run.ends(1)
	assert.Contains(t, faultsOf(result), "release NoPermission")
	assert.Empty(t, s.VCenter.VMs())
	require.Len(t, result.Left, 2, "the ISO directory and the Lease")
	assert.Contains(t, run.stdout.String(), result.Run+"-iso; remove it with: "+result.Left[0].Command)

	s.VCenter.Model().Service.ClearFaultRules()
	s.sh.poolforge(0, strings.Fields(result.Left[0].Command)[1:]...)
	s.assertNothingLeft()
}

func verifyFailsWithLeftoversOfATimeout(t *testing.T, s *trialSite) {
	s.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	s.refuse("*", "DeleteDatastoreFile_Task")
	// The timeout must leave the time to begin the upload.
	faults := faultsOf(s.verify(1, "--timeout", "20s"))
	assert.Contains(t, faults, "TimedOut")
	assert.Contains(t, faults, "release NoPermission")
}

func verifyKeepsAnISOInUse(t *testing.T, s *trialSite) {
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
	run := s.start()
	run.says("held for the test")
	image := s.onlyVM().ISO
	_, err := s.VCenter.CreateVM(t.Context(), vcenter.ForeignVM{Name: "clone", ISO: image})
	s.Must(err)
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })
	assert.Contains(t, faultsOf(run.ends(1)), "release ISOInUse")
	assert.True(t, s.VCenter.HasFile(image))
}

func verifyCleansUpACreate(t *testing.T, s *trialSite) {
	s.VCenter.SetDelays(vcenter.Delays{Create: 5 * time.Second})
	run := s.start()
	s.Until("the create task runs", func() bool { return s.VCenter.RunningTasks() == 1 })
	run.signal(os.Interrupt)
	run.says("--cleanup")
	run.signal(os.Interrupt)
	run.dies()
	// The cleanup goes by what the run recorded, whatever the pool says by now.
	s.usePool(func(p *v1alpha1.VsphereAgentPool) { p.Spec.VSphere.ISODatastore = "renamed" })
	s.verify(0, "--cleanup")
	assert.Equal(t, 1, s.VCenter.Count(vcenter.Destroy))
	s.assertNothingMade()
}

func verifyCleansUpOnlyItsOwn(t *testing.T, s *trialSite) {
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
	killed := s.start()
	killed.says("held for the test")
	original := s.onlyVM()
	killed.signal(os.Kill)
	killed.dies()
	recorded := s.leases()[0]
	s.Must(s.VCenter.Rename(t.Context(), original, "renamed"))
	for _, lookalike := range []vcenter.ForeignVM{
		{Name: "clone", Notes: original.Notes},
		{Name: original.Name, Folder: "restored", Notes: original.Notes, UUID: original.UUID},
	} {
		_, err := s.VCenter.CreateVM(t.Context(), lookalike)
		s.Must(err)
	}
	living := s.start()
	living.says("held for the test")

	s.usePool(func(p *v1alpha1.VsphereAgentPool) { p.Name = "another" })
	assert.Empty(t, s.verify(0, "--cleanup").Warnings)
	assert.Len(t, s.VCenter.VMs(), 4)
	s.usePool(nil)
	warnings := strings.Join(s.verify(0, "--cleanup").Warnings, "\n")
	assert.Contains(t, warnings, "is still going")
	assert.Equal(t, 2, strings.Count(warnings, "is a copy"), warnings)
	_, stays := s.VCenter.VM("renamed")
	assert.False(t, stays)
	assert.Len(t, s.VCenter.VMs(), 3)
	assert.False(t, s.VCenter.HasFile(original.ISO))

	s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })
	assert.Contains(t, fmt.Sprint(living.ends(0).Warnings), original.Name)
	assert.Empty(t, s.liveAgents())

	// A cleanup that is repeated finds only the copy that has the original's name, notes and BIOS UUID.
	recorded.ResourceVersion = ""
	s.Must(s.Hub.Client.Create(t.Context(), &recorded))
	assert.Equal(t, 2, strings.Count(fmt.Sprint(s.verify(0, "--cleanup").Warnings), "is a copy"))
	assert.Len(t, s.VCenter.VMs(), 2)
	assert.Empty(t, s.leases())
}

func TestVerifyBesideARunningPool(t *testing.T) {
	s := newTrialSite(rig.New(t, sandbox.ClusterOptions{}))
	s.source = []string{"vap/workers", "-n", s.Namespace}
	s.Apply(nil)
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
	killed := s.start()
	killed.says("held for the test")
	killed.signal(os.Kill)
	killed.dies()
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })

	s.Start()
	s.Must(s.Scale(t.Context(), 1))
	s.Must(s.Await(t.Context(), rig.Patience, sandbox.Census{
		Machines: 1, RunningMachines: 1, VMs: 2, PoweredOn: 2, Agents: 2, BoundAgents: 1, Records: 1,
	}))
	s.Ready()
	assert.Nil(t, meta.FindStatusCondition(s.Current().Status.Conditions, v1alpha1.ConditionStrayVMs))

	cleanup := s.verify(0, "--cleanup")
	assert.Equal(t, verify.StepRelease, cleanup.Steps[len(cleanup.Steps)-1].Name)
	s.Settle(1, 0)
	assert.Empty(t, s.stored())
	assert.True(t, s.VCenter.HasFile(s.onlyVM().ISO))
}
