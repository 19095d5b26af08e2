package vsphere

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func secretWith(key, value string) (Credentials, error) {
	data := map[string][]byte{"server": []byte("vc.example.test"), "username": []byte(`CORP\nora`), "password": []byte(" ab%Zq?/ ")}
	data[key] = []byte(value)
	return ParseCredentials(data)
}

func TestSecretValuesAsPeopleTypeThem(t *testing.T) {
	pin := strings.Repeat("AB:", 31) + "CD"
	for _, c := range []struct {
		key, clean string
		typed      []string
	}{
		{"server", "vc.example.test", []string{
			"vc.example.test\r\n", " VC.Example.Test ", "https://vc.example.test", "HTTPS://vc.example.test/sdk", "vc.example.test/",
			"vc.example.test:443", "https://vc.example.test/ui/app?x=1", "http://vc.example.test", "vc.example.test.", `"vc.example.test"`, "\ufeffvc.example.test",
		}},
		{"server", "vc.example.test:8443", []string{"https://vc.example.test:8443/sdk/\n"}},
		{"server", "[2001:db8::1]", []string{"2001:db8::1", "https://[2001:DB8::1]:443/sdk"}},
		{"username", `CORP\nora`, []string{"CORP\\nora\r\n", " CORP\\nora "}},
		{"password", " ab%Zq?/ ", []string{" ab%Zq?/ \n", " ab%Zq?/ \r\n"}},
		{"insecure", "true", []string{"True\n", "TRUE", "yes", "1", `"true"`}},
		{"insecure", "", []string{"False\r\n", "no", "0"}},
		{"thumbprint", pin, []string{strings.ToLower(pin) + "\n", "sha256 Fingerprint=" + pin, strings.ReplaceAll(pin, ":", ""), "SHA256:" + pin}},
	} {
		want, err := secretWith(c.key, c.clean)
		require.NoError(t, err)
		for _, typed := range c.typed {
			got, err := secretWith(c.key, typed)
			require.NoError(t, err, "%q", typed)
			assert.True(t, want == got, "%s: %q", c.key, typed)
		}
	}
	creds, err := secretWith("insecure", "true")
	require.NoError(t, err)
	assert.True(t, Credentials{Server: "vc.example.test", Username: `CORP\nora`, password: " ab%Zq?/ ", insecure: true} == creds)
	assert.NotContains(t, fmt.Sprintf("%v %+v", creds, creds), "ab%Zq")
}

func TestBadSecretValuesAreNamedButNotQuoted(t *testing.T) {
	for _, c := range [][2]string{
		{"server", "https://nora:hunter2@vc.example.test"}, {"server", "vc:hunter2"}, {"server", "ftp://hunter2"}, {"server", "\n"},
		{"password", "\n"}, {"username", ""}, {"insecure", "hunter2"}, {"thumbprint", "hunter2"}, {"ca.crt", "hunter2"},
	} {
		_, err := secretWith(c[0], c[1])
		require.ErrorContains(t, err, `"`+c[0]+`"`)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
