package workflows

import (
	"fmt"
	"strings"

	"github.com/poolforge/poolforge/activities"
)

// poolDetails renders the pool's page in the Web UI, as Markdown.
func poolDetails(pool activities.PoolRef, summary activities.PoolSummary) string {
	state := "Ready"
	if summary.Ready != "True" {
		state = "Not ready (" + escapeMarkdown(summary.Reason) + ")"
	}
	counts := summary.Counts

	var page strings.Builder
	fmt.Fprintf(&page, "**%s**: %s\n\n", state, escapeMarkdown(summary.Message))
	fmt.Fprintf(&page, "- Machines: %d, of which %d wait for a host\n", counts.AgentMachines, counts.WaitingAgentMachines)
	fmt.Fprintf(&page, "- VMs: %d, of which %d are outdated\n", counts.VMs, counts.OutdatedVMs)
	fmt.Fprintf(&page, "- Agents: %d bound, %d unbound\n\n", counts.BoundAgents, counts.AvailableAgents)
	page.WriteString("This workflow keeps the pool's Machines supplied with VMs. ")
	fmt.Fprintf(&page, "Each VM's story is in the workflows `%s/<vm>/provision`, `approve` and `release` ", FullPoolID(pool))
	page.WriteString("(an ID of over 255 characters is shortened). ")
	fmt.Fprintf(&page, "Send the signal `%s` to download the ISO again.", SignalRefreshISO)
	// A summary that an earlier release made names no resource.
	if summary.Resource != "" {
		fmt.Fprintf(&page, " For more: `kubectl describe %s -n %s %s`", summary.Resource, pool.Namespace, pool.Name)
	}
	return page.String()
}
