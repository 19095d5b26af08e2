package allow

import (
	"net/url"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/problem"
)

func parseFlags(args ...string) (Lists, error) {
	var lists Lists
	flags := pflag.NewFlagSet("worker", pflag.ContinueOnError)
	lists.Bind(flags)
	return lists, flags.Parse(args)
}

func check(t *testing.T, list *List, address string) error {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return list.Check(parsed)
}

func TestEntriesAreReadAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct{ spellings, allowed, refused []string }{
		{
			spellings: []string{"vc.example.com", " VC.Example.COM. ", `"vc.example.com"`, "HTTPS://vc.example.com/ui/?x=1", "vc.example.com/sdk", "//vc.example.com"},
			allowed:   []string{"https://vc.example.com/sdk", "https://VC.example.com.:8443", "http://vc.example.com"},
			refused:   []string{"https://a.vc.example.com", "https://xvc.example.com", "https://vc.example.com.test", "https://vc.example.com@other.test", "https:///vc.example.com"},
		},
		{
			spellings: []string{"vc.example.com:443", "https://vc.example.com:443/", "vc.example.com:0443"},
			allowed:   []string{"https://vc.example.com", "https://vc.example.com:443"},
			refused:   []string{"http://vc.example.com", "https://vc.example.com:8443"},
		},
		{
			spellings: []string{"*.example.com", ".Example.com", "https://*.example.com/"},
			allowed:   []string{"https://a.example.com", "https://a.b_c.example.com:5000"},
			refused:   []string{"https://example.com", "https://notexample.com", "https://[2001:db8::1%25.example.com]"},
		},
		{
			spellings: []string{"192.0.2.0/24", "192.0.2.9/24"},
			allowed:   []string{"https://192.0.2.7:8774", "https://[::ffff:192.0.2.7]"},
			refused:   []string{"https://198.51.100.7", "https://192.0.2.7.example.com"},
		},
		{
			spellings: []string{"2001:db8::1", "[2001:DB8:0::1]", "https://[2001:db8::1]:443/sdk"},
			allowed:   []string{"https://[2001:db8::1]", "https://[2001:0db8::0001]"},
			refused:   []string{"https://[2001:db8::2]"},
		},
		{
			spellings: []string{"bücher.example", "xn--bcher-kva.example"},
			allowed:   []string{"https://BÜCHER.example", "https://xn--bcher-kva.example"},
			refused:   []string{"https://bucher.example"},
		},
		{spellings: []string{"images.example"}, allowed: []string{"https://IMAGES.example"}, refused: []string{"https://İmages.example"}},
	} {
		for _, spelling := range c.spellings {
			var list List
			require.NoError(t, list.Set(spelling))
			for _, address := range c.allowed {
				assert.NoError(t, check(t, &list, address), "%s allows %s", spelling, address)
			}
			for _, address := range c.refused {
				assert.Error(t, check(t, &list, address), "%s refuses %s", spelling, address)
			}
		}
	}
}

func TestAMalformedEntryIsRefusedWithExamples(t *testing.T) {
	for _, typed := range []string{
		"", " ", "a.example,", "*", "vc*.example.com", "192.0.2.*", "192.0.2.0/33", "a.example b.example", "a.example:0", "a.example:70000",
		"a.example:https", "admin@a.example", "https://",
	} {
		assert.ErrorContains(t, new(List).Set(typed), "write it like host.example.com", "%q", typed)
	}
}

func TestEachListStandsAloneAndAnEmptyOneAllowsAll(t *testing.T) {
	lists, err := parseFlags("--allowed-vcenters=a.example, b.example", "--allowed-vcenters=c.example", "--allowed-image-hosts=d.example")
	require.NoError(t, err)

	for _, host := range []string{"a.example", "b.example", "c.example"} {
		assert.NoError(t, check(t, lists.VCenters, "https://"+host))
		assert.Error(t, check(t, lists.ImageHosts, "https://"+host))
	}
	assert.NoError(t, check(t, lists.Clouds, "https://any.example"))
	assert.NoError(t, check(t, nil, "https://any.example"))
}

func TestARefusalNamesTheHostAndTheSettingButNoCredential(t *testing.T) {
	lists, err := parseFlags("--allowed-image-hosts=images.example")
	require.NoError(t, err)

	refusal := problem.Of(check(t, lists.ImageHosts, "https://user:s3cr3t@other.example/s3cr3t?key=s3cr3t"))

	assert.Equal(t, ReasonNotAllowed, refusal.Reason)
	assert.True(t, refusal.NeedsPerson)
	assert.Regexp(t, `^other.example:443 .*allowed.imageHosts \(--allowed-image-hosts\)$`, refusal.Message)
	assert.NotContains(t, refusal.Message, "s3cr3t")
}
