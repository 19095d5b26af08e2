package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/openstack"
	"github.com/poolforge/poolforge/internal/problem"
)

// openStackChecks are the checks of OpenStack pools.
type openStackChecks struct {
	*checker
	sessions *openstack.Sessions
}

func newOpenStackChecks(c *checker) *openStackChecks {
	gate := &oneTry[openstack.Credentials]{reason: openstack.ReasonLoginRefused, explain: func(creds openstack.Credentials) string {
		return fmt.Sprintf("Keystone refused %s; the credentials are wrong, have expired, or have no role in the project. Correct the Secret of %s",
			creds, hub.OpenStack.SecretField)
	}}
	return &openStackChecks{checker: c, sessions: &openstack.Sessions{Gate: gate, Allowed: c.Allowed.Clouds}}
}

func (*openStackChecks) topics() []Topic { return []Topic{Login, Inventory, Quota} }

// close has nothing to do, because a token holds nothing in the cloud and expires by itself.
func (*openStackChecks) close() {}

// checkTemplate judges only the disk. The rest is the flavor's, which takes a login.
func (*openStackChecks) checkTemplate(r *Report, pool *hub.Pool) {
	template := &pool.Object.(*v1alpha1.OpenStackAgentPool).Spec.Template
	r.judge(Hardware, openstack.DiskProblem(template), "the root volume meets the installer's minimum")
}

// LogInToOpenStack returns the cloud as a pool sees it that has the subject's Secret, such as an edited copy of it.
// Credentials that were refused once are not sent again.
func (s *Subject) LogInToOpenStack(ctx context.Context, pool *hub.Pool) (*openstack.Inspection, error) {
	cloud, err := s.checker.platforms[hub.OpenStack].(*openStackChecks).open(ctx, pool)
	if err != nil {
		return nil, err
	}
	return cloud, cloud.Connect(ctx)
}

func (c *openStackChecks) open(ctx context.Context, pool *hub.Pool) (*openstack.Inspection, error) {
	secret, err := c.secretOf(ctx, pool)
	if err != nil {
		return nil, err
	}
	return c.sessions.Inspect(pool, secret)
}

func (c *openStackChecks) login(ctx context.Context, r *Report, pool *hub.Pool) (*openstack.Inspection, error) {
	cloud, err := c.open(ctx, pool)
	if err != nil {
		return nil, err
	}
	switch {
	case cloud.Unencrypted():
		r.add(Login, Warning, "LoginNotEncrypted", "the Secret %s names Keystone at a plain HTTP address, so the credentials travel in the clear; "+
			"use HTTPS", pool.Spec.Secret)
	case cloud.Unverified():
		r.add(Login, Warning, "CertificateNotVerified", "the clouds.yaml of the Secret %s sets verify to false, so the credentials go to whoever "+
			"answers; replace that with the key ca.crt", pool.Spec.Secret)
	}
	return cloud, cloud.Connect(ctx)
}

func (c *openStackChecks) checkPlatform(ctx context.Context, r *Report, pool *hub.Pool, need needs) {
	cloud, err := c.login(ctx, r, pool)
	if r.fail(Login, err) {
		r.skip("a login", Hardware, Inventory, Quota)
		return
	}
	r.add(Login, Passed, "", "Keystone at %s accepts the credentials, and the catalog has every service", cloud.AuthURL())
	_, namesErr := cloud.Check(ctx)
	r.judge(Inventory, namesErr, "every name is found")
	flavor, err := cloud.Flavor(ctx)
	if err != nil {
		// A check of the names that has failed has said this already.
		if namesErr == nil {
			r.fail(Inventory, err)
		}
		r.skip("the flavor", Hardware, Quota)
		return
	}
	r.judge(Hardware, flavor.Problem(), "the flavor %s meets the installer's minimum", flavor.Name)
	quotas, err := cloud.Quotas(ctx, flavor, need.isoBytes)
	r.fail(Quota, err)
	for _, quota := range quotas {
		judgeQuota(r, quota, need.vmsToCome(pool, c.trial))
	}
}

// judgeQuota names every limit that is too low, so that one request to the cloud's operators is enough.
func judgeQuota(r *Report, quota openstack.Quota, servers int64) {
	if quota.Unreadable != nil {
		r.add(Quota, Warning, "QuotaUnreadable", "%s. Whether %s has room for the pool is not known", problem.Of(quota.Unreadable).Message, quota.Service)
		return
	}
	if len(quota.Limits) == 0 {
		r.add(Quota, Passed, "", "%s sets no limit", quota.Service)
		return
	}
	room := quota.Limits[0].Room()
	var tooLow []string
	for _, limit := range quota.Limits {
		room = min(room, limit.Room())
		if limit.Room() < max(1, servers) {
			tooLow = append(tooLow, fmt.Sprintf("%s (%d of %d used, %d for each server)", limit.Name, limit.Used, limit.Most, limit.PerServer))
		}
	}
	remedy := "free some, or have the project's quota raised: " + strings.Join(tooLow, ", ")
	switch {
	case room < servers:
		r.add(Quota, Failed, quota.Reason, "%s's quota has room for %d of the %d servers to come; %s", quota.Service, room, servers, remedy)
	case room == 0:
		r.add(Quota, Warning, "QuotaFull", "the pool needs no server now, but %s's quota has no room for another; %s", quota.Service, remedy)
	default:
		r.add(Quota, Passed, "", "%s's quota has room for %d more servers", quota.Service, room)
	}
}
