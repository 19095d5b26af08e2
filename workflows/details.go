package workflows

import (
	"fmt"

	"github.com/poolforge/poolforge/activities"
)

// poolDetails renders the pool's page in the Web UI, as Markdown.
func poolDetails(pool activities.PoolRef, summary activities.PoolSummary) string {
	state := "Ready"
	if summary.Ready != "True" {
		state = "Not ready (" + escapeMarkdown(summary.Reason) + ")"
	}
	counts := summary.Counts

	page := fmt.Sprintf("**%s**: %s\n\n", state, escapeMarkdown(summary.Message))
	page += fmt.Sprintf("- Machines: %d, of which %d wait for a host\n", counts.AgentMachines, counts.WaitingAgentMachines)
	page += fmt.Sprintf("- VMs: %d, of which %d are outdated\n", counts.VMs, counts.OutdatedVMs)
	page += fmt.Sprintf("- Agents: %d bound, %d unbound\n\n", counts.BoundAgents, counts.AvailableAgents)
	page += "This workflow keeps the pool's Machines supplied with VMs. "
	page += fmt.Sprintf("Each VM's story is in the workflows `%s/<vm>/provision`, `approve` and `release` ", FullPoolID(pool))
	page += "(an ID of over 255 characters is shortened). "
	page += fmt.Sprintf("Send the signal `%s` to download the ISO again.", SignalRefreshISO)
	// A summary that an earlier release made names no resource.
	if summary.Resource != "" {
		page += fmt.Sprintf(" For more: `kubectl describe %s -n %s %s`", summary.Resource, pool.Namespace, pool.Name)
	}
	return page
}
