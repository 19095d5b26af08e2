package actors

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// What assisted-service puts on an Agent once it has the inventory.
const (
	// ClassificationPrefix and a Classification's Key make up its label.
	ClassificationPrefix = "agentclassification.agent-install.openshift.io/"
	// InventoryAnnotation and ValidationsAnnotation each hold a whole JSON document.
	InventoryAnnotation   = "agent.agent-install.openshift.io/inventory"
	ValidationsAnnotation = "agent.agent-install.openshift.io/validations-info"

	inventoryLabelPrefix = "inventory.agent-install.openshift.io/"
)

// Classification stands for an AgentClassification, with a function in place of its jq query.
type Classification struct {
	Key, Value string
	Matches    func(Inventory) bool
}

// describe gives the Agent the labels and annotations that follow from its inventory.
func (a *Actors) describe(ctx context.Context, agent *Agent, h host, behavior Behavior, validations []Validation) error {
	wanted := inventoryLabels(agent.Labels, h.inventory, behavior.Classifications)
	if maps.Equal(wanted, agent.Labels) {
		return nil
	}
	annotations, err := inventoryAnnotations(h.inventory, validations)
	if err != nil {
		return err
	}
	return a.agents.update(ctx, agent, func(raw *unstructured.Unstructured) error {
		raw.SetLabels(wanted)
		raw.SetAnnotations(labels.Merge(raw.GetAnnotations(), annotations))
		return nil
	})
}

// inventoryLabels returns the current labels with those of the inventory brought up to date.
func inventoryLabels(current map[string]string, inventory Inventory, classifications []Classification) map[string]string {
	wanted := labels.Merge(current, labels.Set{
		inventoryLabelPrefix + "cpu-architecture": "x86_64",
		inventoryLabelPrefix + "host-isvirtual":   strconv.FormatBool(inventory.SystemVendor.Virtual),
	})
	for _, c := range classifications {
		label := ClassificationPrefix + c.Key
		if c.Matches(inventory) {
			wanted[label] = c.Value
		} else if wanted[label] == c.Value {
			delete(wanted, label)
		}
	}
	return wanted
}

func inventoryAnnotations(inventory Inventory, validations []Validation) (map[string]string, error) {
	// Rest stands for the CPU flags, routes and disk details that make a real inventory large.
	document, err := json.Marshal(struct {
		Inventory
		Rest string `json:"rest"`
	}{inventory, strings.Repeat("x", 4<<10)})
	if err != nil {
		return nil, err
	}
	results, err := json.Marshal(validations)
	return map[string]string{InventoryAnnotation: string(document), ValidationsAnnotation: string(results)}, err
}
