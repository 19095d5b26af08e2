package workflows

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUsersTextStaysText(t *testing.T) {
	assert.Equal(t, `\!\[x\]\(https\://a.test\) \<b\> \# \*\_ www\.a.test`, escapeMarkdown("![x](https://a.test) <b>\n# *_ www.a.test"))
	assert.Less(t, len(escapeMarkdown(strings.Repeat("*", 50_000))), 2000)
}
