package workflows

import "strings"

const (
	// maxEscapedLength is the number of bytes after which escapeMarkdown cuts a text off.
	maxEscapedLength = 1500
	// markupCharacters can begin Markdown, HTML, a formula or an automatic link.
	markupCharacters = "\\`*_[]()<>#|!~&$:"
)

// escapeMarkdown makes the Web UI show a text as it is, on one line. Names and messages come from users and from
// the platform, and the Web UI would otherwise render the links and the HTML in them. It curls quotes regardless.
func escapeMarkdown(text string) string {
	var escaped strings.Builder
	var previous rune
	for _, character := range text {
		switch {
		case escaped.Len() > maxEscapedLength:
			return escaped.String() + "…"
		case character < ' ':
			// A control character becomes a space, because a line break could begin a new block.
			escaped.WriteByte(' ')
		case character == '/' && previous >= '0' && previous <= '9':
			// This could become a fraction, and a backslash does not escape a slash.
			escaped.WriteString("&#47;")
		case isMarkup(character, escaped.String()):
			escaped.WriteByte('\\')
			escaped.WriteRune(character)
		default:
			escaped.WriteRune(character)
		}
		previous = character
	}
	return escaped.String()
}

// isMarkup reports whether a character has a meaning in Markdown after the preceding text.
func isMarkup(character rune, preceding string) bool {
	switch character {
	case '.':
		// Anything that begins with "www." becomes a link, and a row of dots an ellipsis.
		return strings.HasSuffix(strings.ToLower(preceding), "www") || strings.HasSuffix(preceding, ".")
	case '-':
		// The two hyphens of a flag would become a dash.
		return strings.HasSuffix(preceding, "-")
	}
	return strings.ContainsRune(markupCharacters, character)
}
