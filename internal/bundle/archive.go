package bundle

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"path"
	"regexp"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/internal/digest"
)

// Name is the name of a bundle that is made at some time, and of the directory that it unpacks to.
func Name(at time.Time) string { return "poolforge-bundle-" + at.UTC().Format("20060102-150405") }

// maxFileName leaves room for an ending within the 255 bytes that file systems take.
const maxFileName = 150

var unfitForFileName = regexp.MustCompile(`[^\w.-]`)

// fileName makes one part of a path from a name or a workflow ID, which may be long and hold any character.
func fileName(name string) string {
	fit := unfitForFileName.ReplaceAllString(name, "_")
	if len(fit) <= maxFileName {
		return fit
	}
	return fit[:maxFileName] + "-" + digest.Short(name)
}

// archive writes files into a .tar.gz. After a failure it writes no more, and close reports that failure.
type archive struct {
	createdAt time.Time
	files     []File
	err       error

	zip *gzip.Writer
	tar *tar.Writer
}

func newArchive(out io.Writer, now time.Time) *archive {
	zip := gzip.NewWriter(out)
	return &archive{createdAt: now, zip: zip, tar: tar.NewWriter(zip)}
}

func (a *archive) add(name, holds string, content []byte) {
	if a.err != nil {
		return
	}
	header := &tar.Header{Name: path.Join(Name(a.createdAt), name), Mode: 0o600, Size: int64(len(content)), ModTime: a.createdAt}
	a.err = a.tar.WriteHeader(header)
	if a.err != nil {
		return
	}
	_, a.err = a.tar.Write(content)
	a.files = append(a.files, File{Path: name, Holds: holds})
}

func (a *archive) addYAML(name, holds string, value any) {
	content, err := yaml.Marshal(value)
	if err != nil {
		a.err = err
	}
	a.add(name, holds, content)
}

func (a *archive) close() error {
	if a.err != nil {
		return a.err
	}
	if err := a.tar.Close(); err != nil {
		return err
	}
	return a.zip.Close()
}
