package sandbox_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	k8srest "k8s.io/client-go/rest"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	patience = 30 * time.Second
	isoPath  = "[" + vcenter.ISODatastore + "] iso/discovery.iso"
)

func TestSandbox(t *testing.T) {
	for name, options := range map[string]sandbox.HubOptions{
		"v1beta2": {NoTemporal: true},
		"v1beta1": {NoTemporal: true, LegacyMachines: true},
	} {
		t.Run(name, func(t *testing.T) {
			hub, err := sandbox.StartHub(t.Context(), options)
			require.NoError(t, err)
			t.Cleanup(hub.Close)
			t.Run("life of a host", func(t *testing.T) { testLifeOfAHost(t, newCluster(t, hub)) })
			if !options.LegacyMachines {
				t.Run("upstream's habits", func(t *testing.T) { testUpstreamHabits(t, hub) })
				t.Run("vCenter", func(t *testing.T) { testVCenter(t, newCluster(t, hub)) })
				t.Run("API proxy", func(t *testing.T) { testProxy(t, newCluster(t, hub)) })
			}
		})
	}
}

func newCluster(t *testing.T, hub *sandbox.Hub) *sandbox.Cluster {
	v, err := hub.StartVCenter(t.Context())
	require.NoError(t, err)
	t.Cleanup(v.Close)
	c, err := hub.NewCluster(t.Context(), v, sandbox.ClusterOptions{SeparateAgentNamespace: true})
	require.NoError(t, err)
	require.NoError(t, c.PlaceISO(t.Context(), isoPath))
	return c
}

// login goes through the product's door.
func login(t *testing.T, v *vcenter.VCenter) *govmomi.Client {
	client, err := govmomi.NewClient(t.Context(), &url.URL{Scheme: "https", Host: v.Server, Path: "/sdk", User: url.UserPassword(v.Credentials())}, true)
	require.NoError(t, err)
	return client
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.NoError(t, sandbox.Eventually(t.Context(), patience, func() error {
		if !holds() {
			return errors.New("waiting for " + what)
		}
		return nil
	}))
}

func testLifeOfAHost(t *testing.T, c *sandbox.Cluster) {
	ctx := t.Context()
	require.NoError(t, c.Hub.Client.Create(ctx, c.NewPool()))
	require.NoError(t, c.Scale(ctx, 1))
	until(t, "demand", func() bool {
		waiting := c.AgentMachines()
		return len(waiting) == 1 && meta.IsStatusConditionFalse(waiting[0].Status.Conditions, "AgentReserved")
	})

	vm, err := c.VCenter.CreateVM(ctx, vcenter.ForeignVM{Name: "a", UUID: "42112233-4455-6677-8899-aabbccddeeff", ISO: isoPath, PowerOn: true})
	require.NoError(t, err)
	until(t, "inventory", func() bool { return len(c.Agents()) == 1 && c.Agents()[0].Status.DebugInfo.State == "known-unbound" })
	agent := c.Agents()[0]
	require.Equal(t, "33221142-5544-7766-8899-aabbccddeeff", agent.Name)
	require.Equal(t, "VMware-42 11 22 33 44 55 66 77-88 99 aa bb cc dd ee ff", agent.Status.Inventory.SystemVendor.SerialNumber)

	object := actors.AgentKind.Object(agent.Namespace, agent.Name)
	require.NoError(t, c.Hub.Patch(ctx, object, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}},"spec":{"approved":true}}`, sandbox.PoolLabel, sandbox.PoolName)))
	require.NoError(t, c.Await(ctx, patience, sandbox.Census{Machines: 1, RunningMachines: 1, VMs: 1, PoweredOn: 1, Agents: 1, BoundAgents: 1}))

	c.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	require.NoError(t, c.Scale(ctx, 0))
	until(t, "the drain", func() bool { return c.Machines()[0].Status.Phase == "Deleting" })
	usedBy, err := c.Hub.Actors.UsedBy(ctx, vm)
	require.NoError(t, err)
	require.NotEmpty(t, usedBy)
	c.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
	require.NoError(t, c.Await(ctx, patience, sandbox.Census{VMs: 1, PoweredOn: 1, Agents: 1, FreeAgents: 1}))

	_, err = c.AddBareMetalAgent(ctx, nil)
	require.NoError(t, err)
	require.NoError(t, c.Scale(ctx, 2))
	require.NoError(t, c.Await(ctx, patience, sandbox.Census{Machines: 2, RunningMachines: 2, VMs: 1, PoweredOn: 1, Agents: 2, BoundAgents: 2}))
	require.Empty(t, c.VCenter.Violations())
	require.NoError(t, finish(t)(asProduct(t, c.VCenter, vm).PowerOff(ctx)))
	require.Len(t, c.VCenter.Violations(), 1)

	require.NoError(t, c.Hub.Client.Delete(ctx, object))
	require.NoError(t, c.Scale(ctx, 0))
	require.NoError(t, c.Await(ctx, patience, sandbox.Census{VMs: 1, Agents: 1, FreeAgents: 1}))
}

func asProduct(t *testing.T, v *vcenter.VCenter, vm vcenter.VM) *object.VirtualMachine {
	return object.NewVirtualMachine(login(t, v).Client, vm.Ref)
}

func finish(t *testing.T) func(*object.Task, error) error {
	return func(task *object.Task, err error) error {
		require.NoError(t, err)
		return task.Wait(t.Context())
	}
}

func testVCenter(t *testing.T, c *sandbox.Cluster) {
	ctx, v := t.Context(), c.VCenter
	client := login(t, v)
	finder := find.NewFinder(client.Client)
	datacenter, err := finder.Datacenter(ctx, vcenter.Datacenter)
	require.NoError(t, err)
	finder.SetDatacenter(datacenter)

	t.Run("creates overlap, and a name in flight is taken", func(t *testing.T) {
		folder, err := finder.DefaultFolder(ctx)
		require.NoError(t, err)
		pool, err := finder.ResourcePool(ctx, vcenter.ResourcePoolB)
		require.NoError(t, err)
		create := func(name string) (*object.Task, error) {
			return folder.CreateVM(ctx, types.VirtualMachineConfigSpec{Name: name, Files: &types.VirtualMachineFileInfo{VmPathName: "[" + vcenter.PodMemberA + "]"}}, pool, nil)
		}
		v.SetDelays(vcenter.Delays{Create: time.Second})
		first, err := create("twin")
		require.NoError(t, err)
		require.True(t, fault.Is(finish(t)(create("twin")), &types.DuplicateName{}))
		require.NoError(t, first.Wait(ctx))
		require.Equal(t, 2, v.PeakTasks())
		v.SetDelays(vcenter.Delays{})
		require.True(t, fault.Is(finish(t)(create("twin")), &types.DuplicateName{}))
		require.NoError(t, v.SetCapacityFault(ctx, vcenter.ResourcePoolB, vcenter.FullAtCreate))
		require.True(t, fault.Is(finish(t)(create("other")), &types.InsufficientResourcesFault{}))
		require.Len(t, v.VMs(), 1)
		require.Equal(t, 4, v.Calls()["soap CreateVM_Task"])
	})

	t.Run("a running VM locks its ISO and its tray", func(t *testing.T) {
		vm, err := v.CreateVM(ctx, vcenter.ForeignVM{Name: "tray", Folder: "a/b", ISO: isoPath, PowerOn: true})
		require.NoError(t, err)
		require.Equal(t, "/DC0/vm/a/b", vm.Folder)
		files := object.NewFileManager(client.Client)
		require.True(t, fault.Is(finish(t)(files.DeleteDatastoreFile(ctx, isoPath, datacenter)), &types.FileLocked{}))

		machine := object.NewVirtualMachine(client.Client, vm.Ref)
		devices, err := machine.Device(ctx)
		require.NoError(t, err)
		drive, err := devices.FindCdrom("")
		require.NoError(t, err)
		ejected := make(chan error)
		go func() { ejected <- machine.EditDevice(ctx, devices.EjectIso(drive)) }()
		until(t, "the question", func() bool { vm, _ = v.VM("tray"); return vm.Question })
		require.NoError(t, machine.Answer(ctx, "tray", "0"))
		require.NoError(t, <-ejected)
		require.NoError(t, finish(t)(files.DeleteDatastoreFile(ctx, isoPath, datacenter)))

		volume, err := v.AttachVolume(ctx, vm)
		require.NoError(t, err)
		require.True(t, v.HasFile(volume))
		require.NoError(t, v.Move(ctx, vm, "a/c"))
		require.NoError(t, v.Destroy(ctx, vm))
		require.False(t, v.HasFile(volume))
	})

	t.Run("a hook drops the reply to a write", func(t *testing.T) {
		datastore, err := finder.Datastore(ctx, vcenter.ISODatastore)
		require.NoError(t, err)
		datacenter, err := finder.Datacenter(ctx, vcenter.Datacenter)
		require.NoError(t, err)
		require.NoError(t, object.NewFileManager(client.Client).MakeDirectory(ctx, datastore.Path("dir"), datacenter, true))
		v.AfterWrite(func(string) bool { return true })
		defer v.AfterWrite(nil)
		require.Error(t, datastore.Upload(ctx, http.NoBody, "dir/file", &soap.DefaultUpload))
		files, err := v.Files("[" + vcenter.ISODatastore + "] dir")
		require.NoError(t, err)
		require.Equal(t, []string{"[" + vcenter.ISODatastore + "] dir/file"}, files)
	})

	t.Run("sessions", func(t *testing.T) {
		tagging := rest.NewClient(client.Client)
		require.Error(t, tagging.Login(ctx, url.UserPassword("nobody", "wrong")))
		require.Equal(t, 1, v.FailedLogins())
		require.NoError(t, tagging.Login(ctx, url.UserPassword(v.Credentials())))
		soapSessions, restSessions := v.OpenSessions()
		require.Equal(t, []int{1, 1}, []int{soapSessions, restSessions})
		require.NoError(t, errors.Join(v.ExpireSOAPSessions(ctx), v.ExpireRESTSessions(ctx)))
		_, err := datacenter.Folders(ctx)
		require.True(t, fault.Is(err, &types.NotAuthenticated{}), err)
		session, err := tagging.Session(ctx)
		require.NoError(t, err)
		require.Nil(t, session)
	})
}

func testProxy(t *testing.T, c *sandbox.Cluster) {
	ctx := t.Context()
	proxy, err := apiproxy.Start(c.Hub.Config)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	pools := dynamic.NewForConfigOrDie(&k8srest.Config{Host: proxy.URL}).Resource(actors.NodePoolKind.GroupVersionResource).Namespace(c.Namespace)

	for listFault, want := range map[apiproxy.ListFault]int{apiproxy.ListsWork: 1, apiproxy.ListsEmpty: 0} {
		proxy.SetListFault("nodepools", listFault)
		list, err := pools.List(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		require.Len(t, list.Items, want)
	}
	require.Equal(t, 2, proxy.Requests()["list nodepools"])

	proxy.AfterWrite(func(string) bool { return true })
	require.Error(t, pools.Delete(ctx, sandbox.PoolName, metav1.DeleteOptions{}))
	_, err = pools.Get(ctx, sandbox.PoolName, metav1.GetOptions{})
	require.ErrorContains(t, err, "not found")
}

func TestTemporalKeepsItsAddress(t *testing.T) {
	server, err := sandbox.StartTemporal(t.Context(), sandbox.TemporalOptions{Persistent: true, SearchAttributes: true})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	run, err := server.Client.ExecuteWorkflow(t.Context(), temporal.StartWorkflowOptions{TaskQueue: "nobody"}, "Idle")
	require.NoError(t, err)
	describe := func() error {
		_, err := server.Describe(t.Context(), run.GetID(), "")
		return err
	}

	server.Stop()
	require.NoError(t, server.Start(t.Context()))
	require.NoError(t, sandbox.Eventually(t.Context(), patience, describe))
	require.NoError(t, server.RestartEmpty(t.Context()))
	until(t, "the workflow to be unknown", func() bool { return errors.As(describe(), new(*serviceerror.NotFound)) })
}
