// Package logins keeps a wrong password from locking an account on a platform. The limit is a Lease, so
// it holds across workers and restarts.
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
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/lease"
	"github.com/poolforge/poolforge/internal/problem"
)

const (
	// refusedFor is the wait after a failed login.
	refusedFor = 5 * time.Minute
	// tryingFor bounds the turn of a worker that died in a login.
	tryingFor = 10 * time.Second
	// retryInterval is how often the Lease is looked at while another worker is trying.
	retryInterval = 200 * time.Millisecond

	holderTrying  = "trying"
	holderRefused = "refused"
	label         = "agent-forge.containeroo.ch/login"
)

// Credentials are one way into one platform.
type Credentials interface {
	// Fingerprint tells one login attempt from another. The secret contains the password.
	Fingerprint() (account, secret string)
}

// Gate lets one login at a time through for each set of credentials, and none for a while after a refusal.
type Gate[C Credentials] struct {
	Client    client.Client
	Namespace string
	// Refusal returns the platform's problem of a wrong password. A login that fails for that reason closes the gate.
	Refusal func(C) error

	// refusedUntil maps an attempt to a time. It holds the limit even if the Lease could not be written, and spares
	// the API server.
	refusedUntil sync.Map
}

// attempt is one password for one account.
type attempt struct{ account, secret string }

// leaseName must change with the password, and yet not help to guess it. So its hash is slow, salted and short.
func (a attempt) leaseName() (string, error) {
	sum, err := pbkdf2.Key(sha256.New, a.secret, []byte("poolforge login "+a.account), 100_000, 16)
	if err != nil {
		return "", err
	}
	return "poolforge-login-" + hex.EncodeToString(sum[:4]), nil
}

// Try runs login if the credentials may be tried now.
func (g *Gate[C]) Try(ctx context.Context, credentials C, login func() error) error {
	account, secret := credentials.Fingerprint()
	tried := attempt{account: account, secret: secret}
	refusal := g.Refusal(credentials)
	if g.refusedLately(tried) {
		return refusal
	}
	name, err := tried.leaseName()
	if err != nil {
		return err
	}
	turn, err := g.awaitTurn(ctx, name)
	if err != nil {
		return problem.Transient("LoginPending", "cannot take the login Lease in the namespace %s: %w", g.Namespace, err)
	}
	if lease.Holder(turn) == holderRefused {
		g.refusedUntil.Store(tried, lease.Expiry(turn))
		return refusal
	}

	result := login()
	// The outcome is recorded even if the caller has given up meanwhile.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tryingFor)
	defer cancel()
	if problem.Is(result, problem.Of(refusal).Reason) {
		g.refusedUntil.Store(tried, time.Now().Add(refusedFor))
		err = g.recordRefusal(ctx, turn)
	} else {
		err = g.endTurn(ctx, turn)
	}
	if err != nil {
		log.FromContext(ctx).Info("Could not record the login's outcome", "lease", turn.Name, "error", err.Error())
	}
	return result
}

func (g *Gate[C]) refusedLately(tried attempt) bool {
	until, refused := g.refusedUntil.Load(tried)
	return refused && time.Now().Before(until.(time.Time))
}

// awaitTurn returns the Lease once it is ours to try with, or says that the login was refused.
func (g *Gate[C]) awaitTurn(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	var turn *coordinationv1.Lease
	err := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		current, taken, err := lease.TryTake(ctx, g.Client, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: name, Labels: map[string]string{label: ""}},
			Spec:       lease.Claim(holderTrying, tryingFor),
		})
		turn = current
		refused := current != nil && lease.Holder(current) == holderRefused
		return taken || refused, err
	})
	return turn, err
}

// recordRefusal writes the Lease, even if the login was so slow that another worker has taken it since.
func (g *Gate[C]) recordRefusal(ctx context.Context, turn *coordinationv1.Lease) error {
	for {
		turn.Spec = lease.Claim(holderRefused, refusedFor)
		err := g.Client.Update(ctx, turn)
		if !apierrors.IsConflict(err) {
			return err
		}
		if err := g.Client.Get(ctx, client.ObjectKeyFromObject(turn), turn); err != nil {
			return err
		}
	}
}

// endTurn removes our Lease, and those of passwords that nobody tries any more.
func (g *Gate[C]) endTurn(ctx context.Context, turn *coordinationv1.Lease) error {
	var leases coordinationv1.LeaseList
	if err := g.Client.List(ctx, &leases, client.InNamespace(g.Namespace), client.HasLabels{label}); err != nil {
		return err
	}
	for i := range leases.Items {
		listed := &leases.Items[i]
		ours := listed.ResourceVersion == turn.ResourceVersion
		forgotten := time.Since(lease.Expiry(listed)) > refusedFor
		if !ours && !forgotten {
			continue
		}
		if err := lease.Delete(ctx, g.Client, listed); err != nil {
			return err
		}
	}
	return nil
}
