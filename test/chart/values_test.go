package chart

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLint(t *testing.T) {
	for _, variant := range variants {
		require.Contains(t, run(t, "helm", "lint", "--strict", chartDir, values(variant)), "0 chart(s) failed")
	}
}

func TestSchemaRefuses(t *testing.T) {
	for setting, named := range map[string]string{
		"rollout.enabled=true":                              "rollout",
		"worker.replicas=-1":                                "replicas",
		"worker.disableDeletions=yes":                       "disableDeletions",
		"worker.hubID=Hub_East":                             "hubID",
		"worker.vsphereConcurrency=0":                       "vsphereConcurrency",
		"worker.openstackConcurrency=0":                     "openstackConcurrency",
		"worker.vsphereCheckInterval=often":                 "vsphereCheckInterval",
		"worker.scratch.size=40GB":                          "size",
		"image.repository=example.com/poolforge:v1":         "repository",
		"allowed.vcenters={a.example b.example}":            "vcenters",
		"allowed.clouds={*}":                                "clouds",
		"quotas.enabled=yes":                                "quotas",
		"worker.podDisruptionBudget.minAvailable=half":      "minAvailable",
		"watchNamespaces={Clusters}":                        "watchNamespaces",
		"temporal.address=https://temporal.example.com:443": "address",
		"temporal.address=temporal.example.com":             "address",
		"temporal.tls.clientSecret=without-an-address":      "clientSecret",
		"temporal.apiKey.secret=without-an-address":         "apiKey",
		"proxy.httpsProxy=proxy.example.com":                "httpsProxy",
		"metrics.enabled=false,metrics.alerts.enabled=true": "alerts",
	} {
		t.Run(setting, func(t *testing.T) {
			_, err := try("helm", "template", chartDir, "--set", setting)
			require.Error(t, err)
			require.Regexp(t, `(?s)specifications of the schema.*`+named, err.Error())
		})
	}
}
