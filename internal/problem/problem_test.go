package problem

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestAMessageThatQuotesSomethingHugeKeepsItsCauseAndRemedy(t *testing.T) {
	// With letters of one, two and three bytes, the cuts fall both between and inside them.
	for _, letter := range []string{"x", "é", "€"} {
		message := Of(Config("Invalid", "the value %s is too long; shorten it", strings.Repeat(letter, 10_000))).Message

		assert.Regexp(t, "^the value .+….+ is too long; shorten it$", message)
		assert.LessOrEqual(t, len(message), maxMessage+len("…"))
		assert.True(t, utf8.ValidString(message))
	}
}
