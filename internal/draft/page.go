package draft

import (
	"bytes"
	_ "embed"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
)

//go:embed pool.yaml.tmpl
var poolText string

var poolTemplate = template.Must(template.New("pool").Funcs(template.FuncMap{"text": yamlText}).Parse(poolText))

// page is all that the manifest and its comments say.
type page struct {
	APIVersion, Kind, Namespace, Name                 string
	HostedCluster, NodePool, InfraEnv, AgentNamespace string

	// Selector is the NodePool's, and Supplied are the InfraEnv's labels.
	Selector, Supplied string
	Role               string
	Labels             map[string]string
	// MadeUpLabel says that the selector has no use for the only label.
	MadeUpLabel bool

	Secret v1alpha1.SecretReference
	// One of these two is set.
	VSphere   *v1alpha1.VsphereAgentPoolSpec
	OpenStack *v1alpha1.OpenStackAgentPoolSpec

	Unfiltered     bool
	SecurityGroups []platform.Offer
}

func (p *page) describeHub(w *observe.World) error {
	selector, err := w.Selector()
	if err != nil {
		return err
	}
	p.APIVersion = v1alpha1.GroupVersion.String()
	p.Namespace = w.Pool.Namespace
	p.Name = w.Pool.Name
	p.HostedCluster = w.HostedCluster.Name
	p.NodePool = w.NodePool.Name
	p.InfraEnv = w.InfraEnv.Name
	p.AgentNamespace = w.AgentNamespace
	p.Selector = selector.String()
	p.Supplied = strings.Join(hub.LabelPairs(w.InfraEnv.Spec.AgentLabels), ", ")
	return nil
}

func (p *page) render() ([]byte, error) {
	var text bytes.Buffer
	err := poolTemplate.Execute(&text, p)
	return text.Bytes(), err
}

var plainText = regexp.MustCompile(`^[\w/][\w./=-]*(,? [\w./=-]+)*$`)

// yamlText writes any text as one line of YAML that reads back as that text. YAML knows all of Go's escapes.
func yamlText(text string) string {
	// Words such as no and 010 look plain, and are read as something else.
	var read any
	if plainText.MatchString(text) && yaml.Unmarshal([]byte(text), &read) == nil && read == text {
		return text
	}
	return strconv.Quote(text)
}
