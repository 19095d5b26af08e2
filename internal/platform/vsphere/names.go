package vsphere

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var unescaper = strings.NewReplacer("%2f", "/", "%2F", "/", "%5c", `\`, "%5C", `\`, "%25", "%")

// displayed turns a stored name into what the vSphere Client shows.
func displayed(stored string) string { return norm.NFC.String(unescaper.Replace(stored)) }

// tidy removes what pasting adds to a name.
func tidy(typed string) string { return norm.NFC.String(strings.TrimSpace(typed)) }

// answersTo reports whether text is n's name or the end of its path. It compares whole names from the
// end instead of splitting text, so a slash or a wildcard in a name is an ordinary character.
func (n *node) answersTo(text string) bool {
	if n.parent == nil {
		return text == ""
	}
	for _, name := range n.spellings() {
		if text == name {
			return true
		}
		parentPath, endsInName := strings.CutSuffix(text, "/"+name)
		if endsInName && n.parent.answersTo(parentPath) {
			return true
		}
	}
	return false
}

// spellings are the ways to write n's name: as it is shown, and as it is stored.
func (n *node) spellings() []string {
	return slices.Compact([]string{displayed(n.name), norm.NFC.String(n.name)})
}
