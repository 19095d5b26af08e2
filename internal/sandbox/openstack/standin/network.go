package standin

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"
)

const networkRoot = "/network/v2.0"

type port struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Description string    `json:"description"`
	NetworkID   string    `json:"network_id"`
	MAC         string    `json:"mac_address"`
	DeviceID    string    `json:"device_id"`
	FixedIPs    []fixedIP `json:"fixed_ips"`
	Tags        []string  `json:"tags"`
	Groups      *[]string `json:"security_groups,omitempty"`
	Filtered    *bool     `json:"port_security_enabled,omitempty"`
}

type fixedIP struct {
	Subnet  string `json:"subnet_id"`
	Address string `json:"ip_address"`
}

func (c *Cloud) port(id string) *port { return find(c.ports, func(p *port) bool { return p.ID == id }) }

func (c *Cloud) hasExtension(alias string) bool { return slices.Contains(c.settings.Extensions, alias) }

func neutronError(status int, kind, format string, args ...any) reply {
	return answer(status, "NeutronError", object{"type": kind, "message": fmt.Sprintf(format, args...), "detail": ""})
}

func (c *Cloud) routeNetwork() {
	onPort := func(method, path string, handle func(*request, *port) reply) {
		c.route(method+" "+networkRoot+"/ports/{id}"+path, func(r *request) reply {
			found := c.port(r.id())
			if found == nil {
				return neutronError(http.StatusNotFound, "PortNotFound", "Port %s could not be found.", r.id())
			}
			return handle(r, found)
		})
	}
	c.route("GET "+networkRoot+"/extensions", func(*request) reply {
		offered := []object{}
		for _, alias := range c.settings.Extensions {
			offered = append(offered, object{"alias": alias})
		}
		return answer(http.StatusOK, "extensions", offered)
	})
	c.route("GET "+networkRoot+"/networks", c.listNetworks)
	c.fixed(networkRoot+"/subnets", "subnets", object{"id": SubnetID, "network_id": NetworkID, "enable_dhcp": true})
	c.fixed(networkRoot+"/security-groups", "security_groups", object{"id": DefaultGroupID, "name": "default"}, object{"id": SecurityGroupID, "name": "nodes"})
	c.route("GET "+networkRoot+"/ports", func(r *request) reply {
		matches := where(c.ports, func(p *port) bool { return r.admits("description", p.Description) })
		shown, next := page(c, r, matches, func(p *port) string { return p.ID })
		return c.list(r, "ports", shown, next)
	})
	c.route("POST "+networkRoot+"/ports", c.createPort)
	onPort("DELETE", "", func(_ *request, p *port) reply {
		c.ports = without(c.ports, p)
		return reply{status: http.StatusNoContent}
	})
	onPort("PUT", "/tags", func(r *request, p *port) reply {
		if !c.hasExtension("standard-attr-tag") {
			return neutronError(http.StatusNotFound, "HTTPNotFound", "The resource could not be found.")
		}
		r.decode(p)
		return answer(http.StatusOK, "tags", p.Tags)
	})
}

func (c *Cloud) listNetworks(r *request) reply {
	shown := []object{}
	for _, network := range c.settings.Networks {
		if !r.admits("id", network.ID) || !r.admits("name", network.Name) {
			continue
		}
		found := object{"id": network.ID, "name": network.Name, "shared": network.Shared, "router:external": network.External}
		found["project_id"] = ProjectID
		if network.Shared || network.External {
			found["project_id"] = "another"
		}
		found["subnets"] = []string{SubnetID}
		if network.NoSubnet {
			found["subnets"] = []string{}
		}
		if c.hasExtension("port-security") {
			found["port_security_enabled"] = !network.Unfiltered
		}
		shown = append(shown, found)
	}
	return answer(http.StatusOK, "networks", shown)
}

func (c *Cloud) createPort(r *request) reply {
	var asked struct{ Port port }
	r.decode(&asked)
	p := &asked.Port
	i := slices.IndexFunc(c.settings.Networks, func(network NetworkSettings) bool { return network.ID == p.NetworkID })
	if i < 0 {
		return neutronError(http.StatusNotFound, "NetworkNotFound", "Network %s could not be found.", p.NetworkID)
	}
	network := c.settings.Networks[i]
	if refusal := c.checkPort(p, network); refusal != nil {
		return *refusal
	}

	id := uuid.New()
	p.ID = id.String()
	p.MAC = fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", id[0], id[1], id[2])
	if p.Filtered == nil && c.hasExtension("port-security") {
		p.Filtered = new(!network.Unfiltered)
	}
	if p.Groups == nil && c.hasExtension("security-group") {
		p.Groups = &[]string{DefaultGroupID}
	}
	c.ports = append(c.ports, p)
	return answer(http.StatusCreated, "port", p)
}

func (c *Cloud) checkPort(p *port, network NetworkSettings) *reply {
	choosesAddress := len(p.FixedIPs) > 0 && p.FixedIPs[0].Address != ""
	switch {
	case p.Filtered != nil && !c.hasExtension("port-security"):
		return new(neutronError(http.StatusBadRequest, "HTTPBadRequest", "Unrecognized attribute(s) 'port_security_enabled'"))
	case p.Groups != nil && !c.hasExtension("security-group"):
		return new(neutronError(http.StatusBadRequest, "HTTPBadRequest", "Unrecognized attribute(s) 'security_groups'"))
	case network.Shared && p.Filtered != nil:
		return new(neutronError(http.StatusForbidden, "PolicyNotAuthorized", "(rule:create_port and rule:create_port:port_security_enabled) is disallowed by policy"))
	case network.Shared && choosesAddress:
		return new(neutronError(http.StatusForbidden, "PolicyNotAuthorized", "(rule:create_port and rule:create_port:fixed_ips:ip_address) is disallowed by policy"))
	case c.overQuota("ports", len(c.ports)):
		return new(neutronError(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['port']."))
	}
	return nil
}
