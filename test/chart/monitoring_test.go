package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

type prometheusRule struct {
	Spec struct {
		Groups []struct {
			Rules []alert `json:"rules"`
		} `json:"groups"`
	} `json:"spec"`
}

type alert struct {
	Name        string            `json:"alert"`
	Expr        string            `json:"expr"`
	Annotations map[string]string `json:"annotations"`
}

func TestAlertsFollowTheReleaseAndHaveRunbooks(t *testing.T) {
	m := parse(t, run(t, "helm", "template", "prod", chartDir, values("mtls")))
	require.NotNil(t, m["Service/prod-poolforge-metrics"], "the Service's name is the job")
	alerts := get[prometheusRule](t, m, "PrometheusRule/prod-poolforge-alerts").Spec.Groups[0].Rules
	manual := read(t, repo+"/docs/monitoring.md")

	var sections []string
	for _, alert := range alerts {
		require.Contains(t, alert.Expr, `job="prod-poolforge-metrics"`, alert.Name)
		page, section, _ := strings.Cut(alert.Annotations["runbook_url"], "#")
		require.Equal(t, "https://git.example.com/poolforge/docs/troubleshooting.md", page, alert.Name)
		require.Contains(t, manual, "[`"+alert.Name+"`](troubleshooting.md#"+section+")")
		sections = append(sections, section)
	}
	want := []string{
		"workflowrunning", "agentmachinedemandfound", "infraenvavailable", "vsphereready", "isoready",
		"capacitysatisfied", "vmshealthy", "strayvms", "deleting", "no-metrics", "no-watcher",
	}
	require.Subset(t, want, sections)
	require.Subset(t, sections, want)
}

func TestServiceMonitorFindsTheService(t *testing.T) {
	m := render(t, values("mtls"))
	monitor := m["ServiceMonitor/poolforge-metrics"].Object
	service := get[corev1.Service](t, m, "Service/poolforge-metrics")

	selector, _, err := unstructured.NestedStringMap(monitor, "spec", "selector", "matchLabels")
	require.NoError(t, err)
	require.True(t, labels.SelectorFromSet(selector).Matches(labels.Set(service.Labels)))
	require.False(t, labels.SelectorFromSet(selector).Matches(labels.Set(render(t)["Service/poolforge-temporal"].GetLabels())))

	endpoints, _, err := unstructured.NestedSlice(monitor, "spec", "endpoints")
	require.NoError(t, err)
	require.Len(t, endpoints, 1)
	require.Subset(t, endpoints[0], map[string]any{"port": service.Spec.Ports[0].Name, "scheme": "https", "honorLabels": true})
}

func TestDashboardSurvivesRendering(t *testing.T) {
	dashboard := get[corev1.ConfigMap](t, render(t, values("mtls")), "ConfigMap/poolforge-dashboard")
	require.JSONEq(t, read(t, chartDir+"/monitoring/dashboard.json"), dashboard.Data["poolforge.json"])
}
