package spec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// maxVisits stops aliases that multiply. The largest valid cluster needs about a twentieth.
const maxVisits = 100_000

// A field is a struct field that the file can set.
type field struct {
	name     string
	required bool
	reflect.StructField
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		if tag := f.Tag.Get("yaml"); tag != "" {
			name, required := strings.CutSuffix(tag, ",required")
			fields = append(fields, field{name, required, f})
		}
	}
	return fields
}

func (r *reader) pos(n *yaml.Node) problem.Pos {
	return problem.Pos{File: r.File, Line: n.Line, Col: n.Column, Source: r.source}
}

func (r *reader) failAt(n *yaml.Node, path, msg, hint string) {
	r.add(problem.Problem{Pos: r.pos(n), Field: path, Msg: msg, Hint: hint})
}

// visit follows an alias and charges the node to the budget. It returns nil once reading has stopped.
func (r *reader) visit(n *yaml.Node, path string) *yaml.Node {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	if r.visited += 1 + len(target.Value)/64; r.visited > maxVisits {
		r.failAt(n, path, "aliases expand to too much", "look for an alias that repeats itself or other aliases")
		r.stopped = true
	}
	if r.stopped {
		return nil
	}
	return target
}

// decode stores the node in v. Scalars are taken as typed, never as YAML would
// guess them, so that off stays "off" and 3.10 stays "3.10".
func (r *reader) decode(n *yaml.Node, v reflect.Value, tag reflect.StructTag, path string) {
	if n = r.visit(n, path); n == nil {
		return
	}
	switch {
	case isScalar(v.Type()):
		if text, ok := r.scalarText(n, path); ok {
			// Without its spaces, a prefix would cover more keys.
			if tag.Get("as") != "keyPrefix" {
				text = strings.TrimSpace(text)
			}
			if err := setScalar(v, tag, r.withoutPrefixLength(v, path, text)); err != nil {
				r.failAt(n, path, err.Msg, err.Hint)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.decode(n, v.Elem(), tag, path)
	case v.Kind() == reflect.Slice:
		r.decodeList(n, v, tag, path)
	case v.Kind() == reflect.Map:
		r.decodeOptions(n, path)
	default:
		r.decodeStruct(n, v, path)
	}
}

func (r *reader) scalarText(n *yaml.Node, path string) (string, bool) {
	switch {
	case n.Kind != yaml.ScalarNode:
		r.failAt(n, path, "expected one value, found "+describe(n),
			"write one value, in quotes if it has brackets, braces or a colon")
	case yamltext.IsNull(n):
		r.failAt(n, path, "has no value", "give it one, or delete the line")
	case problem.HoldsKey(n.Value):
		r.failAt(n, path, "this is a private key, which must never be in this file",
			"use the public key (the .pub file), and replace the key if this file was shared")
	case !strings.HasPrefix(n.Tag, "!!") || n.Tag == "!!binary":
		r.failAt(n, path, "YAML tags such as "+scalar.Quote(n.Tag)+" are not supported",
			"write the value itself, in quotes if it starts with !")
	default:
		return n.Value, true
	}
	return "", false
}

func (r *reader) decodeList(n *yaml.Node, v reflect.Value, tag reflect.StructTag, path string) {
	items := n.Content
	switch {
	case n.Kind == yaml.ScalarNode && isScalar(v.Type().Elem()):
		items = []*yaml.Node{n} // one value stands for a list of one
	case n.Kind != yaml.SequenceNode:
		r.failAt(n, path, "expected a list, found "+describe(n), "start each entry with a dash")
		return
	}
	if limit := listLimits[path]; limit > 0 && len(items) > limit {
		r.failAt(items[limit], path, fmt.Sprintf("%d entries are more than the limit of %d", len(items), limit),
			"remove some")
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, entry := range items {
		r.positions[item(path, i)] = r.pos(entry)
		r.decode(entry, v.Index(i), tag, item(path, i))
	}
}

var listLimits = map[string]int{"members": MaxMembers, "clients": MaxClients}

func (r *reader) decodeStruct(n *yaml.Node, v reflect.Value, path string) {
	setDefaults(v)
	fields := fieldsOf(v.Type())
	if n.Kind != yaml.MappingNode {
		example := fields[max(slices.IndexFunc(fields, func(f field) bool { return f.required }), 0)]
		r.failAt(n, path, "expected fields, found "+describe(n),
			fmt.Sprintf("write fields such as `%s: ...`", example.name))
		return
	}
	for _, p := range r.pairs(n, path, strings.TrimSpace) {
		at := child(path, p.name)
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == p.name })
		switch {
		case r.stopped:
			return
		case i < 0 && path == "" && strings.HasPrefix(p.name, "x-"): // a place for anchors
		case i < 0:
			r.unknownField(p, fields, path)
		case !yamltext.IsNull(p.value):
			r.positions[at] = r.pos(p.value)
			if p.value.Kind != yaml.ScalarNode {
				r.positions[at] = r.pos(p.key)
			}
			r.decode(p.value, v.FieldByIndex(fields[i].Index), fields[i].Tag, at)
		case r.isUnset(p.value) && fields[i].Tag.Get("as") != "keyPrefix":
		case fields[i].Type.Kind() == reflect.Pointer:
			r.failAt(p.key, at, "is empty, which could mean on or off",
				"give its fields, write {} for their defaults, or delete the line")
		// Passing over an empty list of prefixes would give full access.
		case fields[i].Tag.Get("as") == "keyPrefix":
			r.failAt(p.key, at, "has no value", fullAccessHint)
		case isScalar(fields[i].Type):
			r.failAt(p.key, at, "has no value", "give it one, or delete the line")
		}
	}
	for _, f := range fields {
		if at := child(path, f.name); f.required && !r.Has(at) {
			r.Fail(at, "is required", "add it. "+f.Tag.Get("doc"))
		}
	}
}

// isUnset is false for a value that was left empty, which no program writes.
func (r *reader) isUnset(n *yaml.Node) bool {
	return r.loader.NullIsAbsent && yamltext.IsNull(n) && n.Value != ""
}

func (r *reader) unknownField(p pair, fields []field, path string) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	hint := scalar.Suggest(p.name, names)
	if home := homeOf(p.name, reflect.TypeFor[Cluster](), ""); home != "" {
		hint = "did you mean " + home + "? Check the indentation"
	} else if meant, ok := scalar.Nearest(p.name, names); ok {
		r.invalidFields[child(path, meant)] = true // its absence is this same fault
	}
	r.failAt(p.key, child(path, scalar.Printable(p.name)), "unknown field", hint)
}

// homeOf finds where in the file a field of this name belongs.
func homeOf(name string, t reflect.Type, path string) string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || isScalar(t) {
		return ""
	}
	for _, f := range fieldsOf(t) {
		if f.name == name {
			return child(path, name)
		}
		if home := homeOf(name, f.Type, child(path, f.name)); home != "" {
			return home
		}
	}
	return ""
}

func setDefaults(v reflect.Value) {
	for _, f := range fieldsOf(v.Type()) {
		target := v.FieldByIndex(f.Index)
		if text, ok := f.Tag.Lookup("default"); ok {
			if err := setScalar(target, f.Tag, text); err != nil {
				panic("spec: bad default for " + f.name)
			}
		} else if target.Kind() == reflect.Struct && !isScalar(f.Type) {
			setDefaults(target)
		}
	}
}

func (r *reader) decodeOptions(n *yaml.Node, path string) {
	if n.Kind != yaml.MappingNode {
		r.failAt(n, path, "expected options, found "+describe(n), "write each as `name: value`")
		return
	}
	r.Etcd.Options = etcdconfig.Options{}
	for _, p := range r.pairs(n, path, etcdconfig.OptionName) {
		at := child(path, scalar.Printable(p.name))
		r.positions[at] = r.pos(p.key)
		if value := r.visit(p.value, at); value != nil && !r.isUnset(value) {
			if text, ok := r.optionText(value, p.name, at); ok {
				r.Etcd.Options[p.name] = text
			}
		}
	}
}

// optionText joins a YAML list with commas, if the option takes a list.
func (r *reader) optionText(n *yaml.Node, name, path string) (string, bool) {
	// An unknown or owned name gets its own error, which says more than one about the list.
	if n.Kind != yaml.SequenceNode || etcdconfig.TakesOneValue(name) {
		text, ok := r.scalarText(n, path)
		return strings.TrimSpace(text), ok
	}
	entries := make([]string, len(n.Content))
	for i, entry := range n.Content {
		if entry = r.visit(entry, path); entry == nil {
			return "", false
		}
		text, ok := r.scalarText(entry, path)
		if !ok {
			return "", false
		}
		entries[i] = strings.TrimSpace(text)
	}
	return strings.Join(entries, ","), true
}

type pair struct {
	name       string
	key, value *yaml.Node
}

// maxMergeDepth also ends a mapping that merges itself.
const maxMergeDepth = 32

// pairs lists a mapping's entries and then those of its merge keys that it does not override.
func (r *reader) pairs(n *yaml.Node, path string, normalise func(string) string) []pair {
	var pairs []pair
	taken := map[string]bool{}
	var collect func(n *yaml.Node, depth int)
	collect = func(n *yaml.Node, depth int) {
		if n = r.visit(n, path); n == nil {
			return
		}
		if n.Kind != yaml.MappingNode || depth > maxMergeDepth {
			r.failAt(n, child(path, "<<"), "cannot be merged",
				"merge an alias of fields, or a list of such aliases, that does not include itself")
			return
		}
		var merged []*yaml.Node
		lines := map[string]int{}
		for entry := range slices.Chunk(n.Content, 2) {
			key, value := r.visit(entry[0], path), entry[1]
			if key == nil {
				return
			}
			name := normalise(key.Value)
			switch {
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = append(merged, value.Content...)
			case key.Tag == "!!merge":
				merged = append(merged, value)
			case lines[name] > 0:
				r.failAt(key, child(path, scalar.Printable(name)),
					fmt.Sprintf("duplicate key, first given on line %d", lines[name]), "keep one of the two")
			case !taken[name]:
				pairs = append(pairs, pair{name, key, value})
				taken[name] = true
				fallthrough
			default:
				lines[name] = key.Line
			}
		}
		for _, source := range merged {
			collect(source, depth+1)
		}
	}
	collect(n, 0)
	return pairs
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "fields"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case yamltext.IsNull(n):
		return "nothing"
	}
	return "a single value"
}
