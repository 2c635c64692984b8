package spec

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// MemberNodes are the members as the file spells them, comments included. The caller may
// change the node of a member without a MAC and its list of fields, but nothing below
// those. Aliases of them are written out, so that no other member follows such a change.
func (c *Cluster) MemberNodes() (nodes []*yaml.Node) {
	var file struct{ Members []yaml.Node }
	// The file has been read, so this fails only if it lists no members.
	_ = c.root.Decode(&file)
	changing := map[place]bool{}
	for i, m := range c.Members {
		node := yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
			{Kind: yaml.ScalarNode, Value: "name"}, {Kind: yaml.ScalarNode, Tag: "!!str", Value: m.Name},
		}}
		if i < len(file.Members) {
			node = file.Members[i]
		}
		if node.Kind == yaml.AliasNode {
			node = *node.Alias
			node.Anchor = ""
		}
		nodes = append(nodes, withoutAliases(node, changing))
		for _, n := range append([]*yaml.Node{&node}, node.Content...) {
			if m.MAC == "" && n.Anchor != "" {
				changing[place{n.Line, n.Column}] = true
			}
		}
	}
	return nodes
}

// A place tells the file's nodes apart, also once they are copied.
type place struct{ line, column int }

// withoutAliases copies n, with what is at those places instead of its aliases.
func withoutAliases(n yaml.Node, of map[place]bool) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		if at := (place{n.Alias.Line, n.Alias.Column}); of[at] {
			n = *n.Alias
			n.Anchor, n.HeadComment = "", ""
			// A node may contain its own alias.
			of[at] = false
			defer func() { of[at] = true }()
		}
	}
	n.Content = slices.Clone(n.Content)
	for i, child := range n.Content {
		n.Content[i] = withoutAliases(*child, of)
	}
	return &n
}
