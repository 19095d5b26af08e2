package replay

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// traceOfAHost matches a worker's identity, the name of its sticky queue, and a local path.
var traceOfAHost = regexp.MustCompile(`\d+@[\w.-]+@|[\w.-]+:[0-9a-f]{8}-[0-9a-f]{4}-|/(tmp|home|root|work|Users|var/folders)/|\.go:\d+`)

func TestRecordedHistoriesNameNoHostOrPath(t *testing.T) {
	for _, file := range historyFiles(t, "*") {
		// The wire format holds the payloads as they are, where JSON hides them in base64.
		wire, err := readHistory(t, file).Marshal()
		require.NoError(t, err)
		assert.Empty(t, string(traceOfAHost.Find(wire)), file)
	}
}
