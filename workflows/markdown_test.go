package workflows

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUsersTextStaysText(t *testing.T) {
	assert.Equal(t, `\!\[x\]\(https\://a.test\) \<b\> \# \*\_ www\.a.test`, text("![x](https://a.test) <b>\n# *_ www.a.test"))
	assert.Less(t, len(text(strings.Repeat("*", 50_000))), 2000)
}
