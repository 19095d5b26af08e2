package preflight

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// vcenterChecks are the checks of vSphere pools.
type vcenterChecks struct {
	*checker
	sessions *vsphere.Sessions
}

func newVCenterChecks(c *checker) *vcenterChecks {
	gate := &oneTry[vsphere.Credentials]{reason: vsphere.ReasonLoginRefused, explain: func(creds vsphere.Credentials) string {
		return fmt.Sprintf("vCenter %s refused the login; correct username and password in the Secret of %s", creds.Server, hub.VSphere.SecretField)
	}}
	sessions := vsphere.NewSessions(gate, 1)
	sessions.Allowed = c.Allowed.VCenters
	return &vcenterChecks{checker: c, sessions: sessions}
}

func vsphereSpec(pool *hub.Pool) *v1alpha1.VsphereAgentPoolSpec {
	return &pool.Object.(*v1alpha1.VsphereAgentPool).Spec
}

func (*vcenterChecks) topics() []Topic { return []Topic{Login, Inventory, Privileges, Space} }

func (c *vcenterChecks) close() { c.sessions.Close() }

func (*vcenterChecks) checkTemplate(r *Report, pool *hub.Pool) {
	r.judge(Hardware, vsphere.SizeProblem(&vsphereSpec(pool).Template), "the VMs meet the installer's minimum")
}

// LogInToVCenter returns the session of a vSphere pool, and the pool's platform on that same session. A password that
// was refused once is not sent again.
func (s *Subject) LogInToVCenter(ctx context.Context) (*vsphere.Session, platform.Platform, error) {
	sessions := s.checker.platforms[hub.VSphere].(*vcenterChecks).sessions
	secret, err := s.checker.secretOf(ctx, s.Pool)
	if err != nil {
		return nil, nil, err
	}
	session, err := sessions.ForSecret(secret)
	if err != nil {
		return nil, nil, err
	}
	if err := session.Connect(ctx); err != nil {
		return nil, nil, err
	}
	cloud, err := sessions.Open(s.Pool, secret)
	return session, cloud, err
}

func (c *vcenterChecks) login(ctx context.Context, r *Report, pool *hub.Pool) (*vsphere.Session, error) {
	secret, err := c.secretOf(ctx, pool)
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

func (c *vcenterChecks) checkPlatform(ctx context.Context, r *Report, pool *hub.Pool, need needs) {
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
	found, err := session.Inspect(ctx, inv, vsphereSpec(pool))
	r.judge(Inventory, err, "every name is found")
	if found == nil {
		r.skip("the datacenter", Privileges, Space)
		return
	}
	checkVCenterPrivileges(ctx, r, found)
	checkSpace(r, found, need)
	checkDevices(ctx, r, found, need.vmsToCome(pool, c.trial))
	checkKeyProvider(ctx, r, found)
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
		r.judge(Space, room.Problem(), "%s has %d GiB free, enough for %d VMs with full disks", room.Storage, room.FreeBytes>>30, room.FullVMs)
	}
	wanted := max(1, need.newVMs)
	if len(rooms) > 0 && fullVMs < wanted {
		r.add(Space, Warning, "Overcommitted", "%d more VMs would not fit once their disks are full; free some space or watch it", wanted)
	}
	checkISOSpace(r, found.ISORooms(), need)
}

func checkISOSpace(r *Report, rooms []vsphere.ISORoom, need needs) {
	for _, room := range rooms {
		switch {
		case room.Down != nil:
			down := problem.Of(room.Down)
			r.add(Space, Warning, down.Reason, "%s. Until then VMs are made in the other failure domains", down.Message)
		case room.FreeBytes < need.isoBytes:
			r.add(Space, Failed, platform.ReasonNoCapacity, "%s has %d MiB free and the ISO takes %d MiB; free some space",
				room.Field, room.FreeBytes>>20, need.isoBytes>>20)
		}
	}
}
