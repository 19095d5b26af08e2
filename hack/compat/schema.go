package main

import (
	"cmp"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

type schema = apiextensions.JSONSchemaProps

// schemaComparison finds where a schema refuses, drops or reinterprets what an earlier one accepted.
type schemaComparison struct {
	// oldDefinitions and newDefinitions resolve references, which only the chart's schema has.
	oldDefinitions, newDefinitions apiextensions.JSONSchemaDefinitions
	found                          findings
}

func (c *schemaComparison) compare(path string, before, after schema) {
	before = resolve(before, c.oldDefinitions)
	after = resolve(after, c.newDefinitions)
	if before.Type != after.Type {
		c.found.add(path, "the type changed from %q to %q", before.Type, after.Type)
		return
	}
	c.compareMeaning(path, before, after)
	c.compareEnum(path, before, after)
	c.compareBounds(path, before, after)
	c.compareRules(path, before, after)
	c.compareFields(path, before, after)
	c.compareElements(path, before, after)
}

func resolve(s schema, definitions apiextensions.JSONSchemaDefinitions) schema {
	if s.Ref == nil {
		return s
	}
	return definitions[strings.TrimPrefix(*s.Ref, "#/definitions/")]
}

func (c *schemaComparison) compareMeaning(path string, before, after schema) {
	oldDefault := jsonText(before.Default)
	newDefault := jsonText(after.Default)
	if oldDefault != newDefault {
		c.found.add(path, "the default changed from %s to %s", oldDefault, newDefault)
	}
	if before.Format != after.Format {
		c.found.add(path, "the format changed from %q to %q", before.Format, after.Format)
	}
	if before.XIntOrString && !after.XIntOrString {
		c.found.add(path, "no longer takes both an integer and a string")
	}
	if before.Nullable && !after.Nullable {
		c.found.add(path, "no longer takes null")
	}
	sameListType := ptr.Deref(before.XListType, "atomic") == ptr.Deref(after.XListType, "atomic")
	if !sameListType || !slices.Equal(before.XListMapKeys, after.XListMapKeys) {
		c.found.add(path, "the list's type or keys changed")
	}
}

func jsonText(value *apiextensions.JSON) string {
	if value == nil {
		return "none"
	}
	return string(value.Raw)
}

func (c *schemaComparison) compareEnum(path string, before, after schema) {
	if len(after.Enum) == 0 {
		return
	}
	if len(before.Enum) == 0 {
		c.found.add(path, "is newly limited to a list of values")
	}
	for _, value := range before.Enum {
		kept := slices.ContainsFunc(after.Enum, func(other apiextensions.JSON) bool { return jsonText(&other) == jsonText(&value) })
		if !kept {
			c.found.add(path, "no longer takes %s", value.Raw)
		}
	}
}

func (c *schemaComparison) compareBounds(path string, before, after schema) {
	narrowed := map[string]bool{
		"minimum":          raised(before.Minimum, after.Minimum),
		"minLength":        raised(before.MinLength, after.MinLength),
		"minItems":         raised(before.MinItems, after.MinItems),
		"minProperties":    raised(before.MinProperties, after.MinProperties),
		"maximum":          lowered(before.Maximum, after.Maximum),
		"maxLength":        lowered(before.MaxLength, after.MaxLength),
		"maxItems":         lowered(before.MaxItems, after.MaxItems),
		"maxProperties":    lowered(before.MaxProperties, after.MaxProperties),
		"exclusiveMinimum": after.ExclusiveMinimum && !before.ExclusiveMinimum,
		"exclusiveMaximum": after.ExclusiveMaximum && !before.ExclusiveMaximum,
		"multipleOf":       after.MultipleOf != nil && !ptr.Equal(before.MultipleOf, after.MultipleOf),
	}
	for bound, isNarrower := range narrowed {
		if isNarrower {
			c.found.add(path, "%s is narrower", bound)
		}
	}
}

func raised[T cmp.Ordered](before, after *T) bool {
	return after != nil && (before == nil || *after > *before)
}

func lowered[T cmp.Ordered](before, after *T) bool {
	return after != nil && (before == nil || *after < *before)
}

// compareRules reports every new pattern and rule, because it cannot tell whether one accepts all that was valid.
func (c *schemaComparison) compareRules(path string, before, after schema) {
	if after.Pattern != "" && after.Pattern != before.Pattern {
		c.found.add(path, "has the new pattern %q", after.Pattern)
	}
	for _, rule := range after.XValidations {
		known := slices.ContainsFunc(before.XValidations, func(old apiextensions.ValidationRule) bool { return old.Rule == rule.Rule })
		if !known {
			c.found.add(path, "has the new rule %q", rule.Rule)
		}
	}
}

func (c *schemaComparison) compareFields(path string, before, after schema) {
	for name, oldField := range before.Properties {
		newField, exists := after.Properties[name]
		if !exists {
			c.found.add(path+"."+name, "removed")
			continue
		}
		c.compare(path+"."+name, oldField, newField)
	}
	for _, name := range after.Required {
		if !slices.Contains(before.Required, name) {
			c.found.add(path+"."+name, "is newly required")
		}
	}
	if ptr.Deref(before.XPreserveUnknownFields, false) && !ptr.Deref(after.XPreserveUnknownFields, false) {
		c.found.add(path, "no longer keeps unknown fields")
	}
	if refusesOtherKeys(after) && !refusesOtherKeys(before) {
		c.found.add(path, "no longer takes other keys")
	}
}

func refusesOtherKeys(s schema) bool {
	return s.AdditionalProperties != nil && !s.AdditionalProperties.Allows
}

// compareElements compares the items of a list, and the values of a map.
func (c *schemaComparison) compareElements(path string, before, after schema) {
	if before.Items != nil || after.Items != nil {
		c.compare(path+"[]", itemSchema(before), itemSchema(after))
	}
	if before.AdditionalProperties != nil || after.AdditionalProperties != nil {
		c.compare(path+".*", valueSchema(before), valueSchema(after))
	}
}

func itemSchema(list schema) schema {
	if list.Items == nil {
		return schema{}
	}
	return ptr.Deref(list.Items.Schema, schema{})
}

func valueSchema(object schema) schema {
	if object.AdditionalProperties == nil {
		return schema{}
	}
	return ptr.Deref(object.AdditionalProperties.Schema, schema{})
}
