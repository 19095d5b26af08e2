// Package rig sets up end-to-end tests: one hub for a test binary, and for each test its own vCenter,
// hosted cluster and Poolforge processes, which run as the Helm chart's service accounts.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/poolforge/poolforge/internal/sandbox"
)

// Hub is shared by the tests of a binary.
var Hub *sandbox.Hub

// Main is a test package's TestMain.
func Main(m *testing.M, options sandbox.HubOptions) {
	_, err := sandbox.Binary()
	if err == nil {
		Hub, err = StartHub(context.Background(), options)
	}
	if err != nil {
		log.Fatalf("starting the sandbox (has `make tools` run?): %v", err)
	}
	defer Hub.Close()
	m.Run()
}

// StartHub starts a hub that has the chart's RBAC, for a test that cannot share one.
func StartHub(ctx context.Context, options sandbox.HubOptions) (*sandbox.Hub, error) {
	hub, err := sandbox.StartHub(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(hub.EnsureNamespace(ctx, sandbox.SystemNamespace), grantChartRoles(ctx, hub)); err != nil {
		hub.Close()
		return nil, err
	}
	return hub, nil
}

// grantChartRoles applies the chart's roles and bindings. The account of `poolforge run` gets all of them.
func grantChartRoles(ctx context.Context, hub *sandbox.Hub) error {
	helm, helmErr := sandbox.Tool("helm")
	root, rootErr := sandbox.Root()
	if err := errors.Join(helmErr, rootErr); err != nil {
		return err
	}
	rendered, err := exec.CommandContext(ctx, helm, "template", "poolforge", filepath.Join(root, "deploy", "chart"),
		"--namespace", sandbox.SystemNamespace, "--set", "rollouts.enabled=true").Output()
	if err != nil {
		return fmt.Errorf("rendering the chart: %w", err)
	}
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(rendered), 4096); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if !strings.HasPrefix(object.GetAPIVersion(), "rbac.") {
			continue
		}
		if subjects, ok := object.Object["subjects"].([]any); ok {
			object.Object["subjects"] = append(subjects,
				map[string]any{"kind": "ServiceAccount", "namespace": sandbox.SystemNamespace, "name": "poolforge-run"})
		}
		if err := hub.Client.Create(ctx, &object); err != nil {
			return err
		}
	}
}

// LeanTemporal has no Web UI, and is spared the upkeep of four partitions for each of every test's task queues.
func LeanTemporal(settings ...string) sandbox.TemporalOptions {
	options := sandbox.TemporalOptions{Headless: true}
	for _, setting := range append(settings, "matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1") {
		options.Args = append(options.Args, "--dynamic-config-value="+setting)
	}
	return options
}
