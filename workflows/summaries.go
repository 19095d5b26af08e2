package workflows

import (
	"encoding/json"
	"strings"
)

// maxSummaryLength leaves room for the payload's envelope within Temporal's limit of 400 bytes.
const maxSummaryLength = 340

// summaryOf makes a text fit as the summary of a workflow, which the Web UI renders as Markdown.
func summaryOf(text string) string { return eventSummaryOf(escapeMarkdown(text)) }

// eventSummaryOf makes a text fit as the summary of a timer or a note. The Web UI shows these as plain text, so
// Markdown's escapes would be seen.
func eventSummaryOf(text string) string {
	var summary strings.Builder
	encodedLength := 0
	for _, character := range text {
		// A control character becomes a space, to keep the summary on one line.
		character = max(character, ' ')
		encodedLength += lengthInJSON(character)
		if encodedLength > maxSummaryLength {
			return summary.String() + "…"
		}
		summary.WriteRune(character)
	}
	return summary.String()
}

func lengthInJSON(character rune) int {
	// A string can always be encoded, and always alike. Only maps and reflection make the check doubt that.
	quoted, _ := json.Marshal(string(character)) //workflowcheck:ignore
	return len(quoted) - len(`""`)
}
