package hub

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// VSphere is the kind of VsphereAgentPools and VsphereAgents. Its name is empty, as in the first release's payloads.
var VSphere = &Kind{
	Pool:              "VsphereAgentPool",
	Member:            "VsphereAgent",
	PoolShortName:     "vap",
	MemberShortName:   "va",
	Platform:          "vCenter",
	ImageStore:        "datastore",
	PoolFinalizer:     v1alpha1.FinalizerPool,
	MemberFinalizer:   v1alpha1.FinalizerAgent,
	PoolLabel:         v1alpha1.LabelPool,
	PlatformCondition: v1alpha1.ConditionVsphereReady,
	TransientReasons:  []string{"VCenterError", "VCenterUnreachable", "SessionClosed", "TagServiceDown"},
	SecretField:       "spec.vsphere.credentialsSecretRef",
	SecretKeys:        "server, username and password",
	resources:         vsphereResources{},
}

// FailureDomains returns a vSphere pool's failure domains. A pool that lists none has one, which has no name and
// overrides nothing.
func FailureDomains(spec *v1alpha1.VsphereAgentPoolSpec) []v1alpha1.FailureDomain {
	if len(spec.VSphere.FailureDomains) == 0 {
		return []v1alpha1.FailureDomain{{}}
	}
	return spec.VSphere.FailureDomains
}

type vsphereResources struct{}

func (vsphereResources) newPool() client.Object           { return &v1alpha1.VsphereAgentPool{} }
func (vsphereResources) newPoolList() client.ObjectList   { return &v1alpha1.VsphereAgentPoolList{} }
func (vsphereResources) newMemberList() client.ObjectList { return &v1alpha1.VsphereAgentList{} }

func (vsphereResources) newMember(pool string) client.Object {
	return &v1alpha1.VsphereAgent{Spec: v1alpha1.VsphereAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: pool}}}
}

func (vsphereResources) memberView(object client.Object) Member {
	record := object.(*v1alpha1.VsphereAgent)
	return Member{
		ObjectMeta: &record.ObjectMeta,
		Status:     &record.Status,
		Retained:   record.Status.VM.Source == v1alpha1.SourceDiscoveredAgent,
		pool:       record.Spec.PoolRef.Name,
	}
}

// The common status of a record began as agent-forge-operator's VsphereAgent, so there is nothing to translate.
func (vsphereResources) inherit(client.Object) {}
func (vsphereResources) mirror(client.Object)  {}

func (vsphereResources) poolView(object client.Object) Pool {
	pool := object.(*v1alpha1.VsphereAgentPool)
	spec := &pool.Spec
	secret := spec.VSphere.CredentialsSecretRef
	view := Pool{ObjectMeta: &pool.ObjectMeta, Status: &pool.Status, Spec: PoolSpec{
		HostedCluster:         spec.HostedClusterRef.Name,
		NodePool:              spec.NodePoolRef.Name,
		InfraEnv:              spec.InfraEnvRef.Name,
		ControlPlaneNamespace: spec.ControlPlaneNamespace,
		Secret:                types.NamespacedName{Namespace: cmp.Or(secret.Namespace, pool.Namespace), Name: secret.Name},
		NamePrefix:            spec.Template.NamePrefix,
		Disks:                 1 + len(spec.Template.AdditionalDisks),
		NeedsDevices:          len(spec.Template.PCIDevices) > 0,
		Adapters:              1 + len(spec.Template.AdditionalNetworks),
		StaticAddresses:       spec.StaticAddresses,
		Size: v1alpha1.VMSize{
			CPUs:      spec.Template.NumCPUs,
			MemoryMiB: int64(spec.Template.MemoryMiB),
			DiskBytes: diskBytes(spec.Template.DiskGiB, spec.Template.AdditionalDisks),
		},
		DiscoveryTimeout: spec.Agent.DiscoveryTimeout.Or(30 * time.Minute),
		AntiAffinity:     spec.VSphere.AntiAffinity,
		Agent:            spec.Agent,
		ISO:              spec.ISO,
		Scaling:          spec.Scaling,
		Rollout:          spec.Rollout,
		CleanupPolicy:    spec.CleanupPolicy,
		ManagementPolicy: spec.ManagementPolicy,
	}}
	for _, domain := range FailureDomains(spec) {
		view.Spec.addDomain(domain.Name, domain.State)
	}
	return view
}

func (vsphereResources) templateHash(pool client.Object, domain string) string {
	spec := &pool.(*v1alpha1.VsphereAgentPool).Spec
	for _, candidate := range FailureDomains(spec) {
		if candidate.Name == domain {
			return vsphereTemplateHash(spec, candidate)
		}
	}
	return ""
}
