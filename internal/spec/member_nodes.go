package spec

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// MemberNodes are the members as the file spells them, comments included. The caller may
// change each node and its list of fields, but nothing below those.
func (c *Cluster) MemberNodes() (nodes []*yaml.Node) {
	var file struct{ Members []yaml.Node }
	// The file has been read, so this fails only if it lists no members.
	_ = c.root.Decode(&file)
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
		node.Content = slices.Clone(node.Content)
		nodes = append(nodes, &node)
	}
	return nodes
}
