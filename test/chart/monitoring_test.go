package chart

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/internal/hub"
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

	const docs = "https://git.example.com/poolforge/docs/"
	link := regexp.MustCompile(`https://\S+`)

	var linked []string
	for _, alert := range alerts {
		require.Contains(t, alert.Expr, `job="prod-poolforge-metrics"`, alert.Name)
		runbook := alert.Annotations["runbook_url"]
		require.Contains(t, manual, "[`"+alert.Name+"`]("+strings.TrimPrefix(runbook, docs)+")")
		for _, url := range link.FindAllString(runbook+" "+alert.Annotations["description"], -1) {
			target, inDocs := strings.CutPrefix(url, docs)
			require.True(t, inDocs, "%s links to %s", alert.Name, url)
			page, section, _ := strings.Cut(target, "#")
			require.Contains(t, anchorsOf(t, page), section, alert.Name)
			linked = append(linked, section)
		}
	}
	want := []string{
		"agentmachinedemandfound", "infraenvavailable", "vsphereready", "openstackready", "isoready",
		"vmshealthy", "strayvms", "deleting", "no-metrics", "no-watcher", "addressesready", "few-addresses", "addressclash",
		"vcenter", "openstack", "emptying-a-datastore", "the-iso-datastore", "a-stuck-machine", "losing-temporal",
	}
	require.Subset(t, want, linked)
	require.Subset(t, linked, want)
}

// anchorsOf returns the anchors of a page of docs/. It is right for the headings that have no punctuation.
func anchorsOf(t *testing.T, page string) []string {
	t.Helper()
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(read(t, repo+"/docs/"+page), -1) {
		anchors = append(anchors, strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-"))
	}
	return anchors
}

func alertsByName(t *testing.T) map[string]alert {
	t.Helper()
	alerts := map[string]alert{}
	for _, alert := range get[prometheusRule](t, render(t, values("mtls")), "PrometheusRule/poolforge-alerts").Spec.Groups[0].Rules {
		alerts[alert.Name] = alert
	}
	return alerts
}

func dashboardQueries(t *testing.T) []string {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, chartDir+"/monitoring/dashboard.json")), &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

var (
	poolGauge = regexp.MustCompile(`agent_forge_(pool_|vms_without_pool)`)
	grouping  = regexp.MustCompile(`\b(?:by|on) \(([^)]*\bpool\b[^)]*)\)`)
)

func TestQueriesKeepPoolsOfOneNameApart(t *testing.T) {
	queries := dashboardQueries(t)
	for _, alert := range alertsByName(t) {
		queries = append(queries, alert.Expr)
	}
	require.Regexp(t, poolGauge, strings.Join(queries, " "))
	for _, query := range queries {
		groupings := grouping.FindAllStringSubmatch(query, -1)
		require.Len(t, groupings, len(poolGauge.FindAllString(query, -1)), "each gauge is grouped by its pool: %s", query)
		for _, found := range groupings {
			require.Subset(t, strings.Split(found[1], ", "), []string{"namespace", "exported_namespace", "kind"}, query)
		}
	}
}

// describe fills in an alert's description as Prometheus does, for a pool with that label kind.
func describe(t *testing.T, alert alert, kind string) string {
	t.Helper()
	parsed, err := template.New(alert.Name).Option("missingkey=zero").
		Funcs(template.FuncMap{"humanizeDuration": func(value any) any { return value }}).
		Parse("{{ $labels := . }}{{ $value := 2 }}" + alert.Annotations["description"])
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, parsed.Execute(&text, map[string]string{"namespace": "clusters", "pool": "workers", "kind": kind}))
	return text.String()
}

func TestAlertsSayWhichKindOfPoolTheyMean(t *testing.T) {
	alerts := alertsByName(t)
	for name, kind := range map[string]*hub.Kind{"PoolforgeVsphereNotReady": hub.VSphere, "PoolforgeOpenStackNotReady": hub.OpenStack} {
		require.Contains(t, alerts[name].Expr, `type="`+kind.PlatformCondition+`"`)
		require.Contains(t, describe(t, alerts[name], kind.Name), "clusters/workers cannot log in to "+kind.Platform)
		delete(alerts, name)
	}
	for name, alert := range alerts {
		if poolGauge.MatchString(alert.Expr) {
			require.Contains(t, describe(t, alert, hub.OpenStack.Name), "clusters/workers (openstack)", name)
			require.NotContains(t, describe(t, alert, hub.OpenStack.Name), hub.VSphere.Member, name)
			require.Regexp(t, `clusters/workers([.,]| \w)`, describe(t, alert, hub.VSphere.Name), name)
			require.NotContains(t, describe(t, alert, hub.VSphere.Name), hub.OpenStack.Member, name)
		}
	}
}

func TestDashboardShowsTheCountersOfBothPlatforms(t *testing.T) {
	queries := strings.Join(dashboardQueries(t), " ")
	for _, platform := range []string{"vsphere", "openstack"} {
		for _, counter := range []string{"vm_operations", "calls", "logins"} {
			require.Contains(t, queries, "agent_forge_"+platform+"_"+counter+"_total{")
		}
	}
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
