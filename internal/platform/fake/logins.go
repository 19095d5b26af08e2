package fake

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// Open implements platform.Driver. Any credentials will do, and so will none.
func (c *Cloud) Open(pool *hub.Pool, credentials *corev1.Secret) (platform.Platform, error) {
	var data map[string][]byte
	if credentials != nil {
		data = credentials.Data
	}
	content := fmt.Sprintf("%q", data)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.credentials, content) {
		c.credentials = append(c.credentials, content)
	}
	login := slices.Index(c.credentials, content)
	c.logins[pool.Spec.Secret.String()] = login
	return poolView{cloud: c, pool: pool, login: login}, nil
}

// Reopen implements platform.Driver.
func (c *Cloud) Reopen(pool *hub.Pool) platform.Platform {
	if c.LoginLost {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return poolView{cloud: c, pool: pool, login: c.logins[pool.Spec.Secret.String()]}
}

func (p poolView) Login() string { return fmt.Sprintf("%s#%d", p.cloud.Address, p.login) }
