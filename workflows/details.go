package workflows

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/poolforge/poolforge/activities"
)

// PoolSummaryLine says in Markdown what a pool's workflow is for.
func PoolSummaryLine(pool activities.PoolRef) string {
	return summaryOf("Keep the Machines of the pool " + pool.String() + " supplied with VMs")
}

// poolDetails renders the pool's page in the Web UI, as Markdown. It begins with the summary, because Temporal drops
// the static one at a continue-as-new.
func poolDetails(pool activities.PoolRef, summary activities.PoolSummary, decision string, next wakeUp) string {
	page := PoolSummaryLine(pool) + ".\n\n"
	if summary.ObservedAt.IsZero() {
		return page + "The pool has not been observed yet."
	}
	state := "Ready"
	if summary.Ready != "True" {
		state = "Not ready (" + escapeMarkdown(summary.Reason) + ")"
	}
	page += fmt.Sprintf("**%s**: %s\n\n", state, escapeMarkdown(summary.Message))
	if decision != "" {
		page += fmt.Sprintf("- Last plan, at %s: %s\n", timeInWords(summary.ObservedAt), escapeMarkdown(decision))
	}
	if next.at.IsZero() {
		page += "- Next plan: when something changes\n"
	} else {
		page += fmt.Sprintf("- Next plan: when something changes, or at %s, when %s\n", timeInWords(next.at), escapeMarkdown(next.why))
	}
	counts := summary.Counts
	page += fmt.Sprintf("- Machines: %d, of which %d wait for a host\n", counts.AgentMachines, counts.WaitingAgentMachines)
	page += fmt.Sprintf("- VMs: %d, of which %d are outdated\n", counts.VMs, counts.OutdatedVMs)
	page += fmt.Sprintf("- Agents: %d bound, %d unbound\n\n", counts.BoundAgents, counts.AvailableAgents)
	page += fmt.Sprintf("Each VM's story is in the workflow `%s/<vm>/life` (an ID of over 255 characters is shortened). ", FullPoolID(pool))
	page += fmt.Sprintf("Send the signal `%s` to download the ISO again.", SignalRefreshISO)
	// A summary that an earlier release made names no resource.
	if summary.Resource != "" {
		page += fmt.Sprintf(" For more: `kubectl describe %s -n %s %s`", summary.Resource, pool.Namespace, pool.Name)
	}
	return page
}

// maxDetailsLength leaves room for the links within Temporal's limit of 20,000 bytes.
const maxDetailsLength = 15000

// lifeDetails renders a VM's page in the Web UI, as Markdown.
func lifeDetails(namespace string, story activities.Story) string {
	state := cmp.Or(story.Phase, "Unknown")
	if story.Retained {
		state = "Retained"
	} else if story.Gone {
		state = "Gone"
	}
	page := fmt.Sprintf("**%s is %s**: %s\n\n", escapeMarkdown(story.VM.Name), escapeMarkdown(state), escapeMarkdown(story.Now))
	// The Web UI's pane is too narrow for a table.
	for _, line := range story.Lines {
		if len(page) > maxDetailsLength {
			page += "- The rest is in the history.\n"
			break
		}
		page += fmt.Sprintf("- **%s**%s: %s\n", timeInWords(line.At), delayInWords(line.After), escapeMarkdown(line.Text))
	}

	pool := story.VM.Pool
	links := []string{link(namespace, "the pool", PoolID(pool))}
	for _, kind := range story.Children {
		links = append(links, link(namespace, kind, VMID(pool, story.VM.Name, kind)))
	}
	page += fmt.Sprintf("\nWorkflows: %s. Temporal keeps one that has ended only for its retention period.", strings.Join(links, ", "))
	return page
}

// link leads to the latest run of a workflow in the Web UI.
func link(namespace, text, id string) string {
	return fmt.Sprintf("[%s](/namespaces/%s/workflows/%s)", escapeMarkdown(text), url.QueryEscape(namespace), url.QueryEscape(id))
}

// lineInWords is a line of a story as the history shows it. The time of the event there is only when the page heard of it.
func lineInWords(line activities.StoryLine) string {
	if line.At.IsZero() {
		return line.Text
	}
	return timeInWords(line.At) + delayInWords(line.After) + ": " + line.Text
}

func timeInWords(at time.Time) string {
	if at.IsZero() {
		return "unknown"
	}
	return at.UTC().Format(time.DateTime) + " UTC"
}

// delayInWords follows a line's time, and says how long after the line before it that was.
func delayInWords(delay time.Duration) string {
	if delay == 0 {
		return ""
	}
	return " (+" + delay.String() + ")"
}
