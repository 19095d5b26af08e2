package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestTheSBOMHasWhatIsLinkedIntoTheProduct(t *testing.T) {
	product, err := sandbox.Binary()
	require.NoError(t, err)
	binary := readFile(t, product)
	path := filepath.Join(t.TempDir(), "sbom.json")

	require.NoError(t, writeSBOM(path, "v1.2.3", binary))

	var written sbom
	require.NoError(t, json.Unmarshal(readFile(t, path), &written))
	assert.Equal(t, "pkg:golang/github.com/poolforge/poolforge@v1.2.3", written.Metadata.Component.PURL)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(binary)), written.Metadata.Component.Hashes[0].Content)
	versions := map[string]string{}
	for _, library := range written.Components {
		versions[library.Name] = library.Version
	}
	assert.Equal(t, runtime.Version(), "go"+versions["stdlib"])
	for _, module := range []string{"go.temporal.io/sdk", "github.com/vmware/govmomi"} {
		assert.Contains(t, string(readFile(t, "../../go.mod")), module+" "+versions[module]+"\n")
	}
	assert.NotContains(t, versions, "pgregory.net/rapid", "only tests use it")
}

func TestTheImageListHasEveryImageOfTheInstallManifest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "images.txt")
	tag, err := name.NewTag(imageRepository + ":devel")
	require.NoError(t, err)

	require.NoError(t, writeImageList(path, "../..", tag))

	listed := strings.Fields(string(readFile(t, path)))
	var used []string
	for _, match := range regexp.MustCompile(`(?m)^ +image: "?([^"\s]+)"?$`).FindAllSubmatch(readFile(t, "../../deploy/install.yaml"), -1) {
		used = append(used, string(match[1]))
	}
	assert.Subset(t, listed, used)
	assert.Subset(t, used, listed)
}
