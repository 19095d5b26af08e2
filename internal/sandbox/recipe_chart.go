package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// InstallChartByRecipe installs the chart as docs/temporal.md does, on a Hub whose Temporal is on PostgreSQL.
// No pod starts, so it returns the worker's TEMPORAL_* variables for a Product, which then needs no proxy.
func (h *Hub) InstallChartByRecipe(ctx context.Context) ([]string, error) {
	if err := h.Temporal.recipe.with("KUBECONFIG="+h.Kubeconfig).run(ctx, stepConnect, stepChart); err != nil {
		return nil, err
	}
	worker := &appsv1.Deployment{}
	if err := h.Client.Get(ctx, client.ObjectKey{Namespace: SystemNamespace, Name: "poolforge-worker"}, worker); err != nil {
		return nil, err
	}
	pod := worker.Spec.Template.Spec
	root := h.path("worker-pod")
	for _, volume := range pod.Volumes {
		for _, mount := range pod.Containers[0].VolumeMounts {
			if mount.Name != volume.Name || !strings.HasPrefix(volume.Name, "temporal-") {
				continue
			}
			if err := h.mountSecret(ctx, volume.Secret.SecretName, filepath.Join(root, mount.MountPath)); err != nil {
				return nil, err
			}
		}
	}
	var env []string
	for _, variable := range pod.Containers[0].Env {
		if !strings.HasPrefix(variable.Name, "TEMPORAL_") {
			continue
		}
		if strings.HasSuffix(variable.Name, "_PATH") {
			variable.Value = filepath.Join(root, variable.Value)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env, nil
}

// mountSecret writes each key of a Secret as a file.
func (h *Hub) mountSecret(ctx context.Context, name, dir string) error {
	secret := &corev1.Secret{}
	if err := errors.Join(h.Client.Get(ctx, client.ObjectKey{Namespace: SystemNamespace, Name: name}, secret), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	for key, content := range secret.Data {
		if err := os.WriteFile(filepath.Join(dir, key), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
