package preflight

import (
	"context"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// oneTry sends a refused password once, however many pools share it, so that a check cannot lock the account.
type oneTry struct{ refused map[loginKey]error }

// loginKey tells one login attempt from another.
type loginKey struct{ account, secret string }

func (g *oneTry) Try(_ context.Context, creds vsphere.Credentials, login func() error) error {
	account, secret := creds.Fingerprint()
	key := loginKey{account: account, secret: secret}
	if refusal, ok := g.refused[key]; ok {
		return refusal
	}
	err := login()
	if !problem.Is(err, vsphere.ReasonLoginRefused) {
		return err
	}
	// The worker's message speaks of its own pacing, which does not apply here.
	refusal := problem.Config(vsphere.ReasonLoginRefused, "vCenter %s refused the login; correct username and password in the Secret of %s. "+
		"Each run of this check counts as one failed login", creds.Server, hub.VSphere.SecretField)
	if g.refused == nil {
		g.refused = map[loginKey]error{}
	}
	g.refused[key] = refusal
	return refusal
}

func (c *checker) login(ctx context.Context, r *Report, pool *v1alpha1.VsphereAgentPool) (*vsphere.Session, error) {
	secret, err := hub.VSphere.ViewPool(pool).Secret(ctx, c.hub, c.AllowCrossNamespaceSecrets)
	if err != nil {
		return nil, err
	}
	session, err := c.sessions.ForSecret(secret)
	if err != nil {
		return nil, err
	}
	if session.Unverified() {
		r.add(Login, Warning, "CertificateNotVerified", "the Secret %s sets insecure, so the password goes to whoever answers; "+
			"replace that with ca.crt or thumbprint", client.ObjectKeyFromObject(secret))
	}
	return session, session.Connect(ctx)
}

func (c *checker) checkVCenter(ctx context.Context, r *Report, pool *v1alpha1.VsphereAgentPool, need needs) {
	session, err := c.login(ctx, r, pool)
	if r.fail(Login, err) {
		r.skip("a login", Inventory, Privileges, Space)
		return
	}
	r.add(Login, Passed, "", "vCenter %s accepts the account", session.Server())
	inv, err := session.Inventory(ctx, time.Hour)
	if r.fail(Inventory, err) {
		r.skip("the inventory", Privileges, Space)
		return
	}
	found, err := session.Inspect(ctx, inv, &pool.Spec)
	r.judge(Inventory, err, "every name is found")
	if found == nil {
		r.skip("the datacenter", Privileges, Space)
		return
	}
	checkVCenterPrivileges(ctx, r, found)
	checkSpace(r, found, need)
}

func checkVCenterPrivileges(ctx context.Context, r *Report, found *vsphere.Inspection) {
	r.judge(Privileges, found.CheckPrivileges(ctx), "the account has what it needs on the objects that were found")
	unconfirmed, err := found.UnconfirmedOnTags(ctx)
	if r.fail(Privileges, err) {
		return
	}
	if len(unconfirmed) > 0 {
		r.add(Privileges, Warning, "TagPrivilegeUnconfirmed", "vCenter cannot be asked whether the account has %s on the tags; "+
			"grant it as a global permission or on each tag, and try it with `poolforge verify`", strings.Join(unconfirmed, ", "))
	}
}

func checkSpace(r *Report, found *vsphere.Inspection, need needs) {
	rooms := found.Rooms()
	if len(rooms) == 0 {
		r.skip("a usable datastore", Space)
	}
	var fullVMs int64
	for _, room := range rooms {
		fullVMs += room.FullVMs
		if room.Starts {
			r.add(Space, Passed, "", "%s has %d GiB free, enough for %d VMs with full disks", room.Storage, room.FreeBytes>>30, room.FullVMs)
		} else {
			r.add(Space, Failed, platform.ReasonNoCapacity, "%s has %d GiB free, and no datastore on which a VM can start; "+
				"free some space or choose other storage", room.Storage, room.FreeBytes>>30)
		}
	}
	wanted := max(1, need.newVMs)
	if len(rooms) > 0 && fullVMs < wanted {
		r.add(Space, Warning, "Overcommitted", "%d more VMs would not fit once their disks are full; free some space or watch it", wanted)
	}
	free, isoStoreFound := found.ISOFreeBytes()
	if isoStoreFound && free < need.isoBytes {
		r.add(Space, Failed, platform.ReasonNoCapacity, "spec.vsphere.isoDatastore has %d MiB free and the ISO takes %d MiB; free some space",
			free>>20, need.isoBytes>>20)
	}
}
