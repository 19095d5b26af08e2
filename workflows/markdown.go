package workflows

import "strings"

const (
	// maxEscapedLength is the number of bytes after which escapeMarkdown cuts a text off.
	maxEscapedLength = 1500
	// markupCharacters can begin Markdown, HTML or an automatic link.
	markupCharacters = "\\`*_[]()<>#|!~&@:"
)

// escapeMarkdown makes the Web UI show a text as it is, on one line. Names and messages come from users and from
// the platform, and the Web UI would otherwise render the links and the HTML in them.
func escapeMarkdown(text string) string {
	var escaped strings.Builder
	for _, character := range text {
		switch {
		case escaped.Len() > maxEscapedLength:
			return escaped.String() + "…"
		case character < ' ':
			// A control character becomes a space, because a line break could begin a new block.
			escaped.WriteByte(' ')
		case isMarkup(character, escaped.String()):
			escaped.WriteByte('\\')
			escaped.WriteRune(character)
		default:
			escaped.WriteRune(character)
		}
	}
	return escaped.String()
}

// isMarkup reports whether a character has a meaning in Markdown after the preceding text.
func isMarkup(character rune, preceding string) bool {
	if character == '.' {
		// Anything that begins with "www." becomes a link.
		return strings.HasSuffix(strings.ToLower(preceding), "www")
	}
	return strings.ContainsRune(markupCharacters, character)
}
