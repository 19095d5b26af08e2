package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
)

func (d *drafter) chooseNodePool(ctx context.Context) error {
	if name := tidyName(d.Name); name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Mistake{fmt.Errorf("--name %q: use lower-case letters, digits, dashes and dots", d.Name)}
	}
	given := withoutKind(d.NodePool)
	nodePools, err := candidates(ctx, d.hub, d.Namespace, given, &hypershift.NodePoolList{},
		func(list *hypershift.NodePoolList) []hypershift.NodePool { return list.Items })
	if err != nil {
		return err
	}
	pools, err := d.rules.Pools(ctx, d.poolFor("", "", ""))
	if err != nil {
		return err
	}
	worlds := map[string]*observe.World{}
	var offers []platform.Offer
	for i := range nodePools {
		nodePool := &nodePools[i]
		w := &observe.World{Pool: d.poolFor(nodePool.Name, nodePool.Spec.ClusterName, ""), NodePool: nodePool}
		w.HostedCluster, w.AgentNamespace, err = observe.AgentNamespace(ctx, d.hub, w.Pool)
		if err != nil {
			return err
		}
		worlds[nodePool.Name] = w
		offers = append(offers, platform.Offer{Name: nodePool.Name, Detail: "HostedCluster " + nodePool.Spec.ClusterName, Unfit: d.judgeNodePool(w, pools)})
	}
	chosen, err := d.choose("NodePool in the namespace "+d.Namespace, "", given, offers)
	d.world = worlds[chosen.Name]
	return err
}

// judgeNodePool lets the new pool take the name of one that exists only if --name says so, because applying it would
// replace that one's spec.
func (d *drafter) judgeNodePool(w *observe.World, pools []*hub.Pool) string {
	if w.NodePool.Spec.Platform.Type != hypershift.AgentPlatform {
		return fmt.Sprintf("its platform is %q, and not Agent", w.NodePool.Spec.Platform.Type)
	}
	if w.HostedCluster == nil {
		return fmt.Sprintf("its HostedCluster %s does not exist", w.NodePool.Spec.ClusterName)
	}
	for _, pool := range pools {
		if pool.Namespace != d.Namespace {
			continue
		}
		follows := pool.Spec.NodePool == w.NodePool.Name
		if follows && pool.DeletionTimestamp == nil && pool.Name != tidyName(d.Name) {
			return fmt.Sprintf("the %s %s follows it already; to write that pool anew, pass --name %[2]s", pool.Kind.Pool, pool.Name)
		}
		if !follows && pool.Name == w.Pool.Name {
			return fmt.Sprintf("the name %s belongs to a pool for the NodePool %s; pass another with --name", pool.Name, pool.Spec.NodePool)
		}
	}
	if _, err := w.Selector(); err != nil {
		return "its agentLabelSelector is invalid: " + err.Error()
	}
	return ""
}

func (d *drafter) chooseInfraEnv(ctx context.Context) error {
	own, err := parseLabels(d.Labels)
	if err != nil {
		return err
	}
	given := withoutKind(d.InfraEnv)
	infraEnvs, err := candidates(ctx, d.hub, d.world.AgentNamespace, given, &hub.InfraEnvList{},
		func(list *hub.InfraEnvList) []hub.InfraEnv { return list.Items })
	if err != nil {
		return err
	}
	worlds := map[string]*observe.World{}
	var offers []platform.Offer
	for i := range infraEnvs {
		w := *d.world
		w.InfraEnv = &infraEnvs[i]
		w.Pool = d.poolFor(w.NodePool.Name, w.HostedCluster.Name, w.InfraEnv.Name)
		worlds[w.InfraEnv.Name] = &w
		needs, labelErr := labelNeeds(&w, own)
		if errors.As(labelErr, &Mistake{}) {
			return labelErr
		}
		offer := platform.Offer{Name: w.InfraEnv.Name, Detail: strings.Join(hub.LabelPairs(w.InfraEnv.Spec.AgentLabels), ", ")}
		// An InfraEnv whose labels the pool would have to override was made for other hosts.
		offer.Unlikely = overridesAny(needs, w.InfraEnv)
		if err := cmp.Or(w.InfraEnvProblem(), architectureProblem(&w), labelErr); err != nil {
			offer.Unfit = strings.TrimPrefix(err.Error(), "spec.infraEnvRef: ")
		}
		offers = append(offers, offer)
	}
	chosen, err := d.choose("InfraEnv in the namespace "+d.world.AgentNamespace, "infraenv", given, offers)
	d.world = worlds[chosen.Name]
	return err
}

// goArchitectures translates an InfraEnv's words into a NodePool's, where they differ.
var goArchitectures = map[string]string{"": "amd64", "x86_64": "amd64", "aarch64": "arm64"}

func architectureProblem(w *observe.World) error {
	offered := cmp.Or(goArchitectures[w.InfraEnv.Spec.CPUArchitecture], w.InfraEnv.Spec.CPUArchitecture)
	wanted := cmp.Or(w.NodePool.Spec.Arch, "amd64")
	if offered != wanted {
		return errors.New("its ISO is for " + offered + ", and the NodePool for " + wanted)
	}
	return nil
}

// candidates returns the object with a name, which takes no right to list. If there is no such object or no name, it
// returns all of the namespace.
func candidates[T any, P interface {
	*T
	client.Object
}, L client.ObjectList](ctx context.Context, reader client.Reader, namespace, name string, list L, items func(L) []T) ([]T, error) {
	if name != "" {
		named, err := hub.Get[T, P](ctx, reader, client.ObjectKey{Namespace: namespace, Name: name})
		if err != nil {
			return nil, err
		}
		if named != nil {
			return []T{*named}, nil
		}
	}
	err := reader.List(ctx, list, client.InNamespace(namespace))
	return items(list), err
}
