// Package logins keeps a wrong password from locking a vCenter account. The limit is a Lease, so it
// holds across workers and restarts.
package logins

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

const (
	// refusedFor is the wait after a failed login. tryingFor bounds the turn of a worker that died in one.
	refusedFor = 5 * time.Minute
	tryingFor  = 10 * time.Second

	holderTrying  = "trying"
	holderRefused = "refused"
	label         = "agent-forge.containeroo.ch/login"
)

// Gate lets one login at a time through for each set of credentials, and none for a while after a refusal.
type Gate struct {
	Client    client.Client
	Namespace string

	// refused holds the limit even if the Lease could not be written, and spares the API server.
	refused sync.Map
}

// Try runs login if the credentials may be tried now.
func (g *Gate) Try(ctx context.Context, creds vsphere.Credentials, login func() error) error {
	account, secret := creds.Fingerprint()
	key := [2]string{account, secret}
	if until, ok := g.refused.Load(key); ok && time.Now().Before(until.(time.Time)) {
		return vsphere.LoginRefused(creds)
	}
	// The name must change with the password, yet not help to guess it: hence slow, salted and short.
	sum, err := pbkdf2.Key(sha256.New, secret, []byte("poolforge login "+account), 100_000, 16)
	if err != nil {
		return err
	}
	lease, err := g.take(ctx, "poolforge-login-"+hex.EncodeToString(sum[:4]))
	if err != nil {
		return problem.Transient("LoginPending", "cannot take the login Lease in the namespace %s: %w", g.Namespace, err)
	}
	if *lease.Spec.HolderIdentity == holderRefused {
		g.refused.Store(key, expiry(lease))
		return vsphere.LoginRefused(creds)
	}
	result := login()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tryingFor)
	defer cancel()
	if problem.Is(result, vsphere.ReasonLoginRefused) {
		g.refused.Store(key, time.Now().Add(refusedFor))
		err = g.refuse(ctx, lease)
	} else {
		err = g.tidy(ctx, lease)
	}
	if err != nil {
		log.FromContext(ctx).Info("Could not record the login's outcome", "lease", lease.Name, "error", err.Error())
	}
	return result
}

// take returns the Lease as ours to try with, or as refused.
func (g *Gate) take(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	for {
		lease, err := hub.Get[coordinationv1.Lease](ctx, g.Client, types.NamespacedName{Namespace: g.Namespace, Name: name})
		switch {
		case err != nil:
			return nil, err
		case lease == nil:
			lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: name, Labels: map[string]string{label: ""}}}
			hold(lease, holderTrying, tryingFor)
			if err = g.Client.Create(ctx, lease); !apierrors.IsAlreadyExists(err) {
				return lease, err
			}
		case time.Now().After(expiry(lease)):
			hold(lease, holderTrying, tryingFor)
			if err = g.Client.Update(ctx, lease); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return lease, err
			}
		case *lease.Spec.HolderIdentity == holderRefused:
			return lease, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// refuse records a refusal, even if the login was so slow that another worker has taken the Lease since.
func (g *Gate) refuse(ctx context.Context, lease *coordinationv1.Lease) error {
	for {
		hold(lease, holderRefused, refusedFor)
		if err := g.Client.Update(ctx, lease); !apierrors.IsConflict(err) {
			return err
		}
		if err := g.Client.Get(ctx, client.ObjectKeyFromObject(lease), lease); err != nil {
			return err
		}
	}
}

// tidy removes our Lease, and those of passwords that nobody tries any more.
func (g *Gate) tidy(ctx context.Context, ours *coordinationv1.Lease) error {
	var leases coordinationv1.LeaseList
	if err := g.Client.List(ctx, &leases, client.InNamespace(g.Namespace), client.HasLabels{label}); err != nil {
		return err
	}
	for i := range leases.Items {
		if lease := &leases.Items[i]; lease.ResourceVersion == ours.ResourceVersion || time.Since(expiry(lease)) > refusedFor {
			if err := g.Client.Delete(ctx, lease, client.Preconditions{ResourceVersion: &lease.ResourceVersion}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func hold(lease *coordinationv1.Lease, holder string, d time.Duration) {
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &holder, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(d.Seconds())),
	}
}

func expiry(lease *coordinationv1.Lease) time.Time {
	if s := &lease.Spec; s.HolderIdentity != nil && s.RenewTime != nil && s.LeaseDurationSeconds != nil {
		return s.RenewTime.Add(time.Duration(*s.LeaseDurationSeconds) * time.Second)
	}
	return time.Time{}
}
