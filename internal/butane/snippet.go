package butane

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/coreos/vcontext/report"
	"github.com/coreos/vcontext/tree"
	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// A Snippet is a user's Butane file, translated.
type Snippet struct {
	// Warnings are Butane's own, placed in the file.
	Warnings problem.List
	// Sources are the paths of the Butane file, and of its local files and trees.
	Sources []string
	// Size is that of its files and merged configs once they are unpacked.
	Size int64

	file   string
	source problem.Source
	root   *yaml.Node
	// Its config has a reference in place of each local file, and so has outline, its JSON.
	configTree
	outline []byte
	locals  locals
}

// Ignition is the snippet as an Ignition config. It copies all of its local files.
func (s *Snippet) Ignition() string { return string(s.parts().Bytes()) }

// Equal reports whether both are the same Ignition config.
func (s *Snippet) Equal(other *Snippet) bool { return bytes.Equal(s.outline, other.outline) }

func (s *Snippet) parts() Parts { return expand(s.outline, s.resolve) }

func (s *Snippet) resolve(reference string) Parts {
	if url, ok := s.locals[reference]; ok {
		return Parts{url}
	}
	return nil
}

func (s *Snippet) setConfig(config types.Config) {
	s.config, s.outline = config, bytes.TrimSuffix(marshal(config), []byte("\n"))
}

// Without is the snippet less its entries for these files, and less its kernel arguments
// if so asked. It is s itself if s has none of them, and nil if s has nothing else.
func (s *Snippet) Without(files []string, kernelArguments bool) *Snippet {
	config := s.config
	config.Storage.Files = slices.DeleteFunc(slices.Clone(config.Storage.Files), func(f types.File) bool {
		return slices.Contains(files, f.Path)
	})
	if len(config.Storage.Files) == 0 {
		config.Storage.Files = nil
	}
	if kernelArguments {
		config.KernelArguments = types.KernelArguments{}
	}
	rest := *s
	switch rest.setConfig(config); {
	case bytes.Equal(rest.outline, s.outline):
		return s
	case reflect.DeepEqual(config, types.Config{Ignition: types.Ignition{Version: config.Ignition.Version}}):
		return nil
	}
	return &rest
}

// Digest is a short hash of the snippets, or empty if there are none. Members record it.
func Digest(snippets []*Snippet) string {
	if len(snippets) == 0 {
		return ""
	}
	hash := sha256.New()
	for i, s := range snippets {
		if i > 0 {
			_, _ = io.WriteString(hash, "\n")
		}
		_, _ = s.parts().WriteTo(hash) // a hash never fails
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// ParseSnippet translates the Butane file at path, whose content is data. Files
// that it names with "local" are relative to it. Errors are a [problem.List] or
// a [problem.Problem]. It takes in no file that the guard objects to.
//
// Whatever version the file names, it is read as the one that etcdgen writes:
// older versions are subsets of it, and [newerFields] has what later ones added.
func ParseSnippet(variant Variant, path string, data []byte, guard *leakguard.Guard) (*Snippet, error) {
	source := yamltext.Source(data)
	text, err := yamltext.Decode(path, data)
	if err != nil {
		return nil, source.Attach(err)
	}
	root, err := yamltext.Parse(path, text)
	if err != nil {
		return nil, source.Attach(err)
	}
	s := &Snippet{file: path, source: source, root: root}
	if budget := maxNodes; !fits(root, &budget, 0) {
		return nil, s.problem(root, "", "aliases expand to too much, or the file nests too deeply",
			"look for an alias that repeats itself or other aliases")
	}
	if named := lookup(root, "variant"); named != root && Variant(named.Value) != variant {
		return nil, s.problem(named, "variant", "is not the cluster's os, "+string(variant),
			"write `variant: "+string(variant)+"`")
	}

	remarks, err := s.translate(variant, text, guard)
	reference := fmt.Sprintf("see Butane's specification for %s %s", variant, variant.version())
	var problems problem.List
	for _, e := range remarks.Entries {
		steps := e.Context.Path
		// A problem of our own comes through Butane's report, which keeps only its text.
		cause, hint, _ := strings.Cut(e.Message, "\n  hint: ")
		p := s.problem(lookup(root, steps...), fieldName(steps), cause, cmp.Or(hint, reference))
		if e.Marker.StartP != nil {
			p.Pos.Line, p.Pos.Col = int(e.Marker.StartP.Line), int(e.Marker.StartP.Column)
		}
		// Butane only warns of a misspelt key, and drops what it was meant to do.
		if e.Kind == report.Error || strings.HasPrefix(e.Message, "unused key") {
			problems.Add(p)
		} else {
			s.Warnings.Add(p)
		}
	}
	if err != nil && len(problems) == 0 {
		problems = s.decodingProblems(err, reference)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	s.setConfig(s.config)
	return s, nil
}

// find is the first node with that value. What a tree or a nested config brings has none of its own.
func (s *Snippet) find(value string) *yaml.Node {
	at := s.root
	walk(s.root, func(n *yaml.Node) {
		if at == s.root && n.Value == value {
			at = n
		}
	})
	return at
}

func (s *Snippet) problem(at *yaml.Node, field, msg, hint string) problem.Problem {
	pos := problem.Pos{File: s.file, Line: at.Line, Col: at.Column, Source: s.source}
	return problem.Problem{Pos: pos, Field: field, Msg: msg, Hint: hint}
}

var (
	decodingError = regexp.MustCompile(`(?m)line (\d+): (.*)$`)
	quotedValue   = regexp.MustCompile("`[^`]*` ")
)

// decodingProblems places the errors that Butane passes on from its YAML decoder.
func (s *Snippet) decodingProblems(err error, hint string) problem.List {
	var problems problem.List
	for _, m := range decodingError.FindAllStringSubmatch(err.Error(), -1) {
		line, _ := strconv.Atoi(m[1])
		at := &yaml.Node{Line: line, Column: 1}
		walk(s.root, func(n *yaml.Node) {
			if n.Line == line {
				at = n
			}
		})
		problems.Add(s.problem(at, "", quotedValue.ReplaceAllString(m[2], ""), hint))
	}
	if len(problems) == 0 {
		problems.Add(s.problem(s.root, "", err.Error(), hint))
	}
	return problems
}

// Butane follows aliases without a limit of its own.
const (
	maxNodes = 100_000
	maxDepth = 32
)

func fits(n *yaml.Node, budget *int, depth int) bool {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if *budget -= 1 + len(n.Value)/64; *budget < 0 || depth > maxDepth {
		return false
	}
	for _, child := range n.Content {
		if !fits(child, budget, depth+1) {
			return false
		}
	}
	return true
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

// lookup follows keys and indexes from n as far as they lead.
func lookup(n *yaml.Node, steps ...any) *yaml.Node {
	for _, step := range steps {
		next := n
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode && step == i {
				next = child
			} else if n.Kind == yaml.MappingNode && i%2 == 0 && (step == child.Value || step == tree.Key(child.Value)) {
				next = n.Content[i+1]
			}
		}
		if next == n {
			break
		}
		n = next
	}
	return n
}

func fieldName(steps []any) string {
	var name strings.Builder
	for _, step := range steps {
		if i, ok := step.(int); ok {
			fmt.Fprintf(&name, "[%d]", i)
		} else {
			fmt.Fprintf(&name, ".%v", step)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}
