package spec

import (
	"encoding/json"
	"reflect"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
)

// schema is the part of JSON Schema that describes a cluster file.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Minimum     int                `json:"minimum,omitempty"`
	Maximum     int                `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	MaxItems    int                `json:"maxItems,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Additional  *bool              `json:"additionalProperties,omitempty"`
}

// Schema returns a JSON Schema of cluster.yaml in its normal spelling, for editors.
func Schema() ([]byte, error) {
	root := schemaOf(reflect.TypeFor[Cluster](), "")
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Title = "etcdgen cluster.yaml"
	root.Patterns = map[string]*schema{"^x-": {Description: "Ignored: a place for YAML anchors."}}
	for name, limit := range listLimits {
		root.Properties[name].MaxItems = limit
	}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func schemaOf(t reflect.Type, tag reflect.StructTag) *schema {
	switch {
	case isScalar(t):
		return scalarSchema(t, tag)
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), tag)
	case t.Kind() == reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(t.Elem(), tag)}
	}
	s := &schema{Type: "object", Properties: map[string]*schema{}, Additional: new(false)}
	if t.Kind() == reflect.Map {
		for name, description := range etcdconfig.Descriptions() {
			s.Properties[name] = &schema{Description: description}
		}
		return s
	}
	for _, f := range fieldsOf(t) {
		s.Properties[f.name] = schemaOf(f.Type, f.Tag)
		s.Properties[f.name].Description = f.Tag.Get("doc")
		if f.required {
			s.Required = append(s.Required, f.name)
		}
	}
	return s
}

func scalarSchema(t reflect.Type, tag reflect.StructTag) *schema {
	s := &schema{Default: json.RawMessage(tag.Get("default"))}
	switch t.Kind() {
	case reflect.Bool:
		s.Type = "boolean"
	case reflect.Int:
		s.Type = "integer"
		s.Minimum, s.Maximum = rangeOf(tag)
	default:
		s.Type, s.Enum = "string", choicesOf(tag)
		if len(s.Default) > 0 {
			s.Default = json.RawMessage(`"` + tag.Get("default") + `"`)
		}
	}
	return s
}
