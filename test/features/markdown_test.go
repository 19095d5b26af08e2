package features

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/workflows"
)

// plainParagraph matches a paragraph with no element inside it.
var plainParagraph = regexp.MustCompile(`<p>([^<]*)</p>`)

func TestTheWebUIShowsUsersTextAsItIs(t *testing.T) {
	t.Parallel()
	server, err := sandbox.StartTemporal(t.Context(), sandbox.TemporalOptions{})
	require.NoError(t, err)
	t.Cleanup(server.Close)

	for _, text := range []string{
		"admin@vsphere.local",
		"set --iso-ca-file --- or wait...",
		"VLAN 10/24 and 1/2",
		"$HOME and $PATH",
		"![x](https://a.test) www.a.test <a@b.test>",
		"<b>bold</b> &amp; *this* _too_ `code` ~~gone~~ (c)",
		`DOMAIN\user | # [ds1] iso`,
	} {
		markdown := workflows.PoolSummaryLine(activities.PoolRef{Namespace: "demo", Name: text})
		page := render(t, server.UI, markdown)
		paragraph := plainParagraph.FindStringSubmatch(page)
		require.NotNil(t, paragraph, "%q became markup: %s", text, page)
		assert.Contains(t, html.UnescapeString(paragraph[1]), "demo/"+text+" ")
	}
}

// render returns the HTML that the Web UI makes of a workflow's summary or details.
func render(t *testing.T, ui, markdown string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, ui+"/render?content="+url.QueryEscape(markdown), http.NoBody)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { assert.NoError(t, response.Body.Close()) }()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(page)
}
