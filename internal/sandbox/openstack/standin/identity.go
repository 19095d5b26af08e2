package standin

import (
	"crypto/rand"
	"net/http"
)

type named struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Domain *named `json:"domain"`
}

func (n *named) is(id, name string) bool {
	return n != nil && (n.ID == id || (n.ID == "" && n.Name == name))
}

type login struct {
	Auth struct {
		Identity struct {
			Password struct {
				User struct {
					named
					Password string `json:"password"`
				} `json:"user"`
			} `json:"password"`
			Application *struct {
				ID     string `json:"id"`
				Secret string `json:"secret"`
			} `json:"application_credential"`
		} `json:"identity"`
		Scope *struct {
			Project named `json:"project"`
		} `json:"scope"`
	} `json:"auth"`
}

func (c *Cloud) routeIdentity() { c.routeOpen("POST /identity/v3/auth/tokens", c.logIn) }

func (c *Cloud) logIn(r *request) reply {
	var asked login
	r.decode(&asked)
	application := asked.Auth.Identity.Application
	if application != nil && application.ID != ApplicationID {
		return answer(http.StatusNotFound, "error", object{"code": 404, "message": "Could not find Application Credential: " + application.ID + "."})
	}
	if !asked.isValid() {
		return unauthorized()
	}
	token := rand.Text()
	c.tokens[token] = true
	granted := answer(http.StatusCreated, "token", object{
		"project": object{"id": ProjectID, "name": ProjectName},
		"catalog": c.catalog(),
		// This is how Keystone writes it when a credential's expiry cuts the token short.
		"expires_at": "2099-01-01T00:00:00.000000",
	})
	granted.token = token
	return granted
}

func (l *login) isValid() bool {
	scope := l.Auth.Scope
	if application := l.Auth.Identity.Application; application != nil {
		return application.Secret == ApplicationSecret && scope == nil
	}
	user := &l.Auth.Identity.Password.User
	if scope == nil || user.Name != User || user.Password != Password || !user.Domain.is("4d1e", UserDomain) {
		return false
	}
	project := &scope.Project
	return project.ID == ProjectID || (project.Name == ProjectName && project.Domain.is("default", "Default"))
}

func (c *Cloud) catalog() []object {
	entry := func(service, path string) object {
		var endpoints []object
		for _, region := range append([]string{Region}, c.settings.OtherRegions...) {
			endpoints = append(endpoints, object{"interface": "public", "region": region, "region_id": region, "url": c.origin() + path})
		}
		return object{"type": service, "endpoints": endpoints}
	}
	entries := []object{entry("compute", computeRoot), entry("network", "/network"), entry("image", "/image")}
	for _, service := range c.settings.VolumeServices {
		path := volumeRoot
		if service == "volumev2" {
			path = "/volume/v2/" + ProjectID
		}
		entries = append(entries, entry(service, path))
	}
	return entries
}
