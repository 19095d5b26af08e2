package vcenter

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

const (
	restSessionHeader = "vmware-api-session-id"
	restSessionPath   = "/rest/com/vmware/cis/session"
)

// Credentials returns the account that the product must use.
func (v *VCenter) Credentials() (username, password string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.username, v.password
}

// SetCredentials changes the product's account. Open sessions stay valid.
func (v *VCenter) SetCredentials(username, password string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.username, v.password = username, password
}

// FailedLogins counts refused SOAP and REST logins.
func (v *VCenter) FailedLogins() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.failedLogins
}

// OpenSessions counts the product's sessions that were neither logged out nor expired.
func (v *VCenter) OpenSessions() (soap, rest int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.soapLogins), len(v.restLogins)
}

// ExpireSOAPSessions ends the product's SOAP sessions on the server.
func (v *VCenter) ExpireSOAPSessions(ctx context.Context) error {
	v.mu.Lock()
	keys := slices.Collect(maps.Keys(v.soapLogins))
	v.mu.Unlock()
	for _, key := range keys {
		err := v.Admin.SessionManager.TerminateSession(ctx, []string{key})
		if err != nil && !fault.Is(err, &types.NotFound{}) {
			return err
		}
		// In this order, a file transfer is never refused in a session that SOAP still accepts.
		v.noteSOAPLogout(key)
	}
	return nil
}

// noteSOAPLogout also ends the session's watches.
func (v *VCenter) noteSOAPLogout(key string) {
	v.noteLogin(v.soapLogins, key, false)
	v.watches.endSession(key)
}

// ExpireRESTSessions ends the product's REST sessions on the server.
func (v *VCenter) ExpireRESTSessions(ctx context.Context) error {
	for _, id := range v.takeLogins(v.restLogins) {
		logout, err := http.NewRequestWithContext(ctx, http.MethodDelete, restSessionPath, http.NoBody)
		if err != nil {
			return err
		}
		logout.Header.Set(restSessionHeader, id)
		code := wire.Record(v.model.Service.ServeMux, logout).Code
		if code != http.StatusOK && code != http.StatusUnauthorized {
			return fmt.Errorf("end a REST session: status %d", code)
		}
	}
	return nil
}

func (v *VCenter) takeLogins(logins map[string]bool) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer clear(logins)
	return slices.Collect(maps.Keys(logins))
}

func (v *VCenter) noteLogin(logins map[string]bool, id string, open bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if open {
		logins[id] = true
	} else {
		delete(logins, id)
	}
}

func (v *VCenter) validLogin(login *types.Login) bool {
	password, _ := v.adminLogin.Password()
	if login.UserName == adminUser && login.Password == password {
		return true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	valid := login.UserName == v.username && login.Password == v.password
	if !valid {
		v.failedLogins++
	}
	return valid
}
