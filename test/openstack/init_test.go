package openstack

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/openstack/standin"
	"github.com/poolforge/poolforge/test/rig"
)

// initPool requires that init writes a pool, and that this passes check.
func initPool(r *rig.Rig, flags ...string) v1alpha1.OpenStackAgentPoolSpec {
	r.T.Helper()
	text := newCommandLine(r, append([]string{"init"}, flags...)...).start().ends(0).stdout.String()
	check := newCommandLine(r, "check", "-f", "-", "--iso-ca-file", r.Hub.ImageCAFile)
	check.cmd.Stdin = strings.NewReader(text)
	check.start().ends(0)
	var pool v1alpha1.OpenStackAgentPool
	r.Must(yaml.UnmarshalStrict([]byte(text), &pool))
	return pool.Spec
}

func initFails(r *rig.Rig, code int, flags ...string) string {
	r.T.Helper()
	c := newCommandLine(r, append([]string{"init"}, flags...)...).start().ends(code)
	assert.Empty(r.T, c.stdout.String())
	return c.stderr.String()
}

func TestInitWritesAPoolThatPassesCheck(t *testing.T) {
	r := newRig(t)
	spec := initPool(r, "--flavor", *flavor, "--network", *network, "--security-group", "default", "--availability-zone", *zone)
	assert.Equal(t, *flavor, spec.OpenStack.FlavorName)
	assert.Equal(t, *network, spec.OpenStack.NetworkName)
	assert.Equal(t, *zone, spec.OpenStack.AvailabilityZone)
	assert.Len(t, spec.OpenStack.SecurityGroupIDs, 1)
	assert.Empty(t, r.Inventory())
}

func TestInitOffersWhatTheProjectCanUse(t *testing.T) {
	r := newStandInRig(t)
	const twinID, odd = "7b1f6a52-0000-4000-8000-000000000009", `no: "open" #1`
	assert.Regexp(t, `--flavor oversized .*\n  --flavor worker +\(4 CPUs, 16384 MiB\)`, initFails(r, 2))

	// From here on the quota leaves one flavor.
	r.Must(r.Scale(t.Context(), 2))
	r.OpenStack.StandIn.Tune(func(s *standin.Settings) {
		s.Quota["cores"] = 8
		s.Networks = append(s.Networks,
			standin.NetworkSettings{ID: twinID, Name: standin.Network},
			standin.NetworkSettings{ID: "7b1f6a52-0000-4000-8000-00000000000a", Name: odd, Shared: true, Unfiltered: true},
			standin.NetworkSettings{ID: "7b1f6a52-0000-4000-8000-00000000000b", Name: "public", External: true},
			standin.NetworkSettings{ID: "7b1f6a52-0000-4000-8000-00000000000c", Name: "bare", NoSubnet: true})
	})
	assert.Contains(t, initFails(r, 2, "--flavor", standin.Oversized), "quota of cores")
	networks := initFails(r, 2)
	assert.Equal(t, 3, strings.Count(networks, "--network "), networks)
	assert.Contains(t, networks, "--network "+twinID+`   (called "workers")`)
	assert.NotContains(t, initFails(r, 2, "--network", standin.Network), odd)
	assert.Contains(t, initFails(r, 2, "--network", twinID), "--security-group default\n  --security-group nodes")
	assert.Contains(t, initFails(r, 1, "--network", odd, "--volume-type", "slow"), "VolumeTypeNotFound")

	place := initPool(r, "--network", twinID, "--security-group", "Nodes", "--security-group", standin.DefaultGroupID).OpenStack
	assert.Equal(t, twinID, place.NetworkID)
	assert.Equal(t, []string{standin.SecurityGroupID, standin.DefaultGroupID}, place.SecurityGroupIDs)
	place = initPool(r, "--network", odd).OpenStack
	assert.Equal(t, odd, place.NetworkName)
	assert.Equal(t, new(false), place.PortSecurityEnabled)
}

func TestInitAsksForTheCloudAndTheRegion(t *testing.T) {
	r := newStandInRig(t)
	r.OpenStack.StandIn.Tune(func(s *standin.Settings) { s.OtherRegions = []string{"RegionTwo"} })
	auth := "{auth_url: '" + r.OpenStack.AuthURL() + "', application_credential_id: " + standin.ApplicationID +
		", application_credential_secret: " + standin.ApplicationSecret + "}"
	r.Must(r.Hub.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "clouds"},
		StringData: map[string]string{
			"clouds.yaml": "clouds: {any: {auth: " + auth + "}, two: {region_name: RegionTwo, auth: " + auth + "}, broken: {}}",
			"ca.crt":      string(r.OpenStack.Certificate.CertPEM),
		},
	}))
	flags := []string{"--secret", "clouds", "--flavor", standin.Flavor, "--security-group", "nodes"}

	assert.Contains(t, initFails(r, 2, flags...), "one of:\n  --cloud any\n  --cloud two\n")
	assert.Contains(t, initFails(r, 2, append(flags, "--cloud", "any")...), "--region RegionOne\n  --region RegionTwo")
	place := initPool(r, append(flags, "--cloud", "two")...).OpenStack
	assert.Equal(t, "two", place.CloudName)
	assert.Equal(t, "RegionTwo", place.Region)
}
