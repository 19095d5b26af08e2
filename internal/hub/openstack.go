package hub

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// OpenStack is the kind of OpenStackAgentPools and OpenStackAgents.
var OpenStack = &Kind{
	Name:              "openstack",
	Pool:              "OpenStackAgentPool",
	Member:            "OpenStackAgent",
	PoolShortName:     "osap",
	MemberShortName:   "osa",
	Platform:          "OpenStack",
	ImageStore:        "Glance store",
	PoolFinalizer:     v1alpha1.FinalizerOpenStack,
	MemberFinalizer:   v1alpha1.FinalizerOpenStack,
	PoolLabel:         v1alpha1.LabelOpenStackPool,
	PlatformCondition: v1alpha1.ConditionOpenStackReady,
	TransientReasons: []string{
		"OpenStackError", "OpenStackUnreachable", "ImageStoreChanged", "RateLimited", "ServerBusy", "VolumeBusy", "VMSoftDeleted",
	},
	SecretField: "spec.openstack.credentialsSecretRef",
	SecretKeys:  "auth-url, project-id, application-credential-id and application-credential-secret, or clouds.yaml",
	resources:   openStackResources{},
}

// Zone is a failure domain of an OpenStack pool, with all that it takes from the rest of the spec filled in.
type Zone struct {
	Name            string
	State           v1alpha1.DomainState
	Compute, Volume string
	VolumeType      string
	// Networks has one entry for each port, the first port's first.
	Networks []v1alpha1.OpenStackNetwork
}

// Zones returns an OpenStack pool's failure domains. A pool that lists none has one, which has no name.
func Zones(spec *v1alpha1.OpenStackAgentPoolSpec) []Zone {
	domains := spec.OpenStack.FailureDomains
	if len(domains) == 0 {
		domains = []v1alpha1.OpenStackFailureDomain{{AvailabilityZone: spec.OpenStack.AvailabilityZone}}
	}
	var zones []Zone
	for _, domain := range domains {
		zones = append(zones, zoneOf(spec, domain))
	}
	return zones
}

func zoneOf(spec *v1alpha1.OpenStackAgentPoolSpec, domain v1alpha1.OpenStackFailureDomain) Zone {
	place := &spec.OpenStack
	zone := Zone{
		Name:       domain.Name,
		State:      domain.State,
		Compute:    firstWord(domain.AvailabilityZone, domain.Name),
		Volume:     firstWord(domain.VolumeAvailabilityZone, spec.Template.VolumeAvailabilityZone),
		VolumeType: firstWord(domain.VolumeType, spec.Template.VolumeType),
	}
	first := v1alpha1.OpenStackNetwork{Network: domain.Network, SubnetID: domain.SubnetID}
	if firstWord(first.Network) == "" {
		first.Network = firstWord(place.NetworkID, place.NetworkName)
		first.SubnetID = firstWord(domain.SubnetID, place.SubnetID)
	}
	for _, port := range append([]v1alpha1.OpenStackNetwork{first}, spec.Template.AdditionalNetworks...) {
		zone.Networks = append(zone.Networks, v1alpha1.OpenStackNetwork{Network: firstWord(port.Network), SubnetID: firstWord(port.SubnetID)})
	}
	return zone
}

// firstWord returns the first value that is not blank, without the spaces that pasting adds.
func firstWord(values ...string) string {
	for _, value := range values {
		trimmed := strings.TrimSpace(value)
		if trimmed != "" {
			return trimmed
		}
	}
	return ""
}

type openStackResources struct{}

func (openStackResources) newPool() client.Object           { return &v1alpha1.OpenStackAgentPool{} }
func (openStackResources) newPoolList() client.ObjectList   { return &v1alpha1.OpenStackAgentPoolList{} }
func (openStackResources) newMemberList() client.ObjectList { return &v1alpha1.OpenStackAgentList{} }

func (openStackResources) newMember(pool string) client.Object {
	return &v1alpha1.OpenStackAgent{Spec: v1alpha1.OpenStackAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: pool}}}
}

func (openStackResources) memberView(object client.Object) Member {
	record := object.(*v1alpha1.OpenStackAgent)
	copied := record.Spec.Configuration
	return Member{
		ObjectMeta:     &record.ObjectMeta,
		Status:         &record.Status.AgentStatus,
		Address:        strings.TrimSpace(record.Spec.FixedIPAddress),
		Retained:       copied != nil && copied.CleanupPolicy == v1alpha1.CleanupRetain,
		KeepSystemDisk: copied != nil && copied.Template.OSVolumePolicy == v1alpha1.CleanupRetain,
		InheritedImage: record.Status.ImageID,
		serverHash:     record.Status.ScopeHash,
		pool:           record.Spec.PoolRef.Name,
	}
}

func (openStackResources) poolView(object client.Object) Pool {
	pool := object.(*v1alpha1.OpenStackAgentPool)
	spec := &pool.Spec
	secret := spec.OpenStack.CredentialsSecretRef
	view := Pool{ObjectMeta: &pool.ObjectMeta, Status: &pool.Status, Spec: PoolSpec{
		HostedCluster:         spec.HostedClusterRef.Name,
		NodePool:              spec.NodePoolRef.Name,
		InfraEnv:              spec.InfraEnvRef.Name,
		ControlPlaneNamespace: spec.ControlPlaneNamespace,
		Secret:                types.NamespacedName{Namespace: cmp.Or(secret.Namespace, pool.Namespace), Name: secret.Name},
		NamePrefix:            spec.Template.NamePrefix,
		Disks:                 1 + len(spec.Template.AdditionalDisks),
		Size:                  v1alpha1.VMSize{DiskBytes: diskBytes(spec.Template.DiskGiB, spec.Template.AdditionalDisks)},
		InstallationDisk:      spec.Template.InstallationDisk,
		KeepSystemDisk:        spec.Template.OSVolumePolicy == v1alpha1.CleanupRetain,
		AntiAffinity:          spec.OpenStack.AntiAffinity,
		// A manifest of agent-forge-operator's has no timeout that deletes, and must not get one unasked.
		DiscoveryTimeout: spec.Agent.DiscoveryTimeout.Or(0),
		DiscoveryWarning: time.Duration(spec.DiscoveryTimeoutSeconds) * time.Second,
		Agent:            spec.Agent,
		ISO:              spec.ISO,
		Scaling:          spec.Scaling,
		Rollout:          spec.Rollout,
		CleanupPolicy:    spec.CleanupPolicy,
		ManagementPolicy: spec.ManagementPolicy,
	}}
	for _, zone := range Zones(spec) {
		view.Spec.addDomain(zone.Name, zone.State)
	}
	return view
}
