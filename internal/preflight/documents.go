package preflight

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// ReadObjects reads YAML or JSON documents and unpacks lists. Its errors quote no value: the file may hold a Secret.
func ReadObjects(r io.Reader) ([]*unstructured.Unstructured, error) {
	// A byte order mark says that the file is not plain UTF-8, as some editors and shells write it.
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(decoded)
	if err != nil {
		return nil, err
	}
	next := documents(text)
	var objects []*unstructured.Unstructured
	for number := 1; ; number++ {
		document, err := next()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var value any
		if err == nil {
			err = utiljson.Unmarshal(document, &value)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d is not valid YAML or JSON: %s", number, withoutValues(err))
		}
		objects, err = appendObjects(objects, value)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// documents returns a function that yields each document as JSON, and then io.EOF.
func documents(text []byte) func() ([]byte, error) {
	if utilyaml.IsJSONBuffer(text) {
		stream := json.NewDecoder(bytes.NewReader(text))
		return func() ([]byte, error) {
			var document json.RawMessage
			err := stream.Decode(&document)
			return document, err
		}
	}
	stream := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	return func() ([]byte, error) {
		document, err := stream.Read()
		if err != nil {
			return nil, err
		}
		return yaml.YAMLToJSONStrict(document)
	}
}

// messageWithLine finds those of the YAML parser's messages that carry a line number. They are the ones that quote no value.
var messageWithLine = regexp.MustCompile(`line \d+: .*`)

func withoutValues(err error) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("syntax error at byte %d", syntax.Offset)
	}
	message := messageWithLine.FindString(err.Error())
	if message != "" {
		return message
	}
	return "check that it is complete and in UTF-8, and quote values that start with * & ! or {"
}

func appendObjects(objects []*unstructured.Unstructured, value any) ([]*unstructured.Unstructured, error) {
	if value == nil {
		return objects, nil
	}
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if object.GetKind() == "" {
		return nil, errors.New("it is not a Kubernetes object; give it an apiVersion and a kind")
	}
	if !strings.HasSuffix(object.GetKind(), "List") {
		return append(objects, object), nil
	}
	items, _ := fields["items"].([]any)
	for _, item := range items {
		var err error
		objects, err = appendObjects(objects, item)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}
