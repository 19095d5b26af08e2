// Command apidoc prints the API reference. It reads the CRDs, which carry the types' comments, bounds and defaults.
package main

import (
	"fmt"
	"io/fs"
	"log"
	"maps"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/deploy"
)

type schema = apiextensions.JSONSchemaProps

func main() {
	files, err := fs.Glob(deploy.CRDs, "crds/*.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print("# API reference\n\n<!-- Generated from api/v1alpha1 by `make generate`. -->\n\n" +
		"Group `agent-forge.containeroo.ch`, version `v1alpha1`. All kinds but PoolQuota are namespaced.\n" +
		"[Operating](operating.md#annotations-and-labels) lists the annotations, and [troubleshooting](troubleshooting.md) the conditions.\n")
	for _, file := range files {
		var crd apiextensions.CustomResourceDefinition
		text, err := deploy.CRDs.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(text, &crd)
		}
		if err != nil {
			log.Fatal(err)
		}
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Printf("\n## %s (`%s`)\n\n%s\n", crd.Spec.Names.Kind, crd.Spec.Names.ShortNames[0], root.Description)
		for _, part := range []string{"spec", "status"} {
			section := root.Properties[part]
			fmt.Printf("\n### %s %s\n\n", crd.Spec.Names.Kind, part)
			for _, rule := range section.XValidations {
				fmt.Printf("Rule: %s.\n\n", rule.Message)
			}
			fmt.Print("| Field | Type | Meaning |\n|---|---|---|\n")
			printFields("", section)
		}
	}
}

func printFields(prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		meaning := strings.Join(append(strings.Fields(field.Description), rules(field)...), " ")
		fmt.Printf("| `%s` | %s | %s |\n", prefix+name, typeOf(field, slices.Contains(parent.Required, name)), strings.ReplaceAll(meaning, "|", `\|`))
		switch {
		case name == "configuration": // a pool's whole spec
		case name == "conditions" || field.XMapType != nil: // Kubernetes's own types
		case field.Items != nil:
			printFields(prefix+name+"[].", *field.Items.Schema)
		default:
			printFields(prefix+name+".", field)
		}
	}
}

func typeOf(field schema, required bool) string {
	parts := []string{field.Type}
	if field.XIntOrString {
		parts[0] = "integer or string"
	} else if field.AdditionalProperties != nil {
		parts[0] = "map"
	}
	if required {
		parts = append(parts, "required")
	}
	if field.Minimum != nil && field.Maximum != nil {
		parts = append(parts, fmt.Sprintf("%.0f to %.0f", *field.Minimum, *field.Maximum))
	}
	limit := field.MaxItems
	if limit != nil {
		parts = append(parts, fmt.Sprint("at most ", *limit))
	}
	if field.Default != nil {
		parts = append(parts, "default `"+strings.Trim(string(field.Default.Raw), `"`)+"`")
	}
	return strings.Join(parts, ", ")
}

func rules(field schema) (sentences []string) {
	var values []string
	for _, value := range field.Enum {
		values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
	}
	if len(values) > 0 {
		sentences = append(sentences, "One of "+strings.Join(values, ", ")+".")
	}
	for _, rule := range field.XValidations {
		sentences = append(sentences, "Rule: "+rule.Message+".")
	}
	return sentences
}
