package draft

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/openstack"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

// chooseSecret also settles the platform. It judges Secrets by their keys alone, because a failed login can lock an account.
func (d *drafter) chooseSecret(ctx context.Context) error {
	key := client.ObjectKey{Namespace: d.Namespace, Name: tidyName(d.Secret)}
	namespace, name, qualified := strings.Cut(key.Name, "/")
	if qualified {
		key.Name = name
	}
	// `kubectl get -o name` puts the kind there.
	if qualified && namespace != "secret" {
		key.Namespace = namespace
	}
	secrets, err := d.secrets(ctx, key)
	if err != nil {
		return err
	}
	byName := map[string]*corev1.Secret{}
	var offers []platform.Offer
	for i := range secrets {
		secret := &secrets[i]
		byName[secret.Name] = secret
		kind := cmp.Or(d.Kind, kindOfSecret(secret))
		switch {
		case secret.Name == key.Name && kind == nil:
			offers = append(offers, platform.Offer{Name: secret.Name, Unfit: "it needs " + d.secretKeys()})
		case secret.Name == key.Name || (kind != nil && kind == kindOfSecret(secret)):
			offers = append(offers, platform.Offer{Name: secret.Name, Detail: kind.Platform, Unfit: judgeSecret(kind, secret)})
		}
	}
	if len(offers) == 0 && key.Name == "" {
		return fmt.Errorf("no Secret in the namespace %s holds credentials; create one with %s", d.Namespace, d.secretKeys())
	}
	chosen, err := d.choose("Secret with credentials", "secret", key.Name, offers)
	if err != nil {
		return err
	}
	d.secret = byName[chosen.Name]
	d.Kind = cmp.Or(d.Kind, kindOfSecret(d.secret))
	d.page.Kind = d.Kind.Pool
	d.page.Secret = v1alpha1.SecretReference{Name: d.secret.Name}
	if d.secret.Namespace != d.Namespace {
		d.page.Secret.Namespace = d.secret.Namespace
	}
	return nil
}

// secrets returns the Secret with a key, or else those of the pool's namespace.
func (d *drafter) secrets(ctx context.Context, key client.ObjectKey) ([]corev1.Secret, error) {
	if key.Namespace != d.Namespace {
		pool := *d.world.Pool
		pool.Kind = cmp.Or(d.Kind, pool.Kind)
		pool.Spec.Secret = key
		secret, err := pool.Secret(ctx, d.hub, d.options.AllowCrossNamespaceSecrets)
		if err != nil {
			return nil, err
		}
		return []corev1.Secret{*secret}, nil
	}
	secrets, err := candidates(ctx, d.hub, key.Namespace, key.Name, &corev1.SecretList{}, func(list *corev1.SecretList) []corev1.Secret { return list.Items })
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; name a Secret that exists and that you may read with --secret", err)
	}
	return secrets, err
}

// kindOfSecret returns the platform whose keys a Secret has, or nil.
func kindOfSecret(secret *corev1.Secret) *hub.Kind {
	has := func(key string) bool { return len(secret.Data[key]) > 0 }
	switch {
	case has("clouds.yaml") || has("auth-url"):
		return hub.OpenStack
	case has("server") && has("username"):
		return hub.VSphere
	}
	return nil
}

// judgeSecret says what is wrong with a Secret. One that lists several clouds is judged once one of them is chosen.
func judgeSecret(kind *hub.Kind, secret *corev1.Secret) string {
	var err error
	if kind == hub.VSphere {
		_, err = vsphere.ParseCredentials(secret.Data)
	} else if len(openstack.CloudNames(secret.Data)) < 2 {
		_, err = openstack.ParseCredentials(secret.Data, "")
	}
	if err != nil {
		return "for " + kind.Platform + ", " + err.Error()
	}
	return ""
}

func (d *drafter) secretKeys() string {
	var ways []string
	for _, kind := range hub.Kinds {
		if d.Kind == nil || d.Kind == kind {
			ways = append(ways, "the keys "+kind.SecretKeys+" for "+kind.Platform)
		}
	}
	return strings.Join(ways, ", or ")
}
