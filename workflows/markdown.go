package workflows

import (
	"fmt"
	"strings"

	"github.com/poolforge/poolforge/activities"
)

// text keeps names and messages, which come from users and from vCenter, from being read as markdown or HTML.
func text(s string) string {
	const limit = 1500
	var out strings.Builder
	for _, r := range s {
		switch {
		case out.Len() > limit:
			return out.String() + "…"
		case r < ' ':
			out.WriteByte(' ')
		case strings.ContainsRune("\\`*_[]()<>#|!~&@:", r) || (r == '.' && strings.HasSuffix(strings.ToLower(out.String()), "www")):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// details is the pool's page in the Web UI.
func details(pool activities.PoolRef, s activities.PoolSummary) string {
	state := "Ready"
	if s.Ready != "True" {
		state = "Not ready (" + text(s.Reason) + ")"
	}
	return fmt.Sprintf("**%s**: %s\n\n"+
		"- Machines: %d, of which %d wait for a host\n- VMs: %d, of which %d are outdated\n- Agents: %d bound, %d unbound\n\n"+
		"This workflow keeps the pool's Machines supplied with VMs. Each VM's story is in the workflows `%s/<vm>/provision`, `approve` and `release` "+
		"(an ID of over 255 characters is shortened). "+
		"Send the signal `%s` to download the ISO again. For more: `kubectl describe vap -n %s %s`",
		state, text(s.Message), s.Counts.AgentMachines, s.Counts.WaitingAgentMachines, s.Counts.VMs, s.Counts.OutdatedVMs,
		s.Counts.BoundAgents, s.Counts.AvailableAgents, FullPoolID(pool), SignalRefreshISO, pool.Namespace, pool.Name)
}
