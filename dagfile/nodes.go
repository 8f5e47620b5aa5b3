package dagfile

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A mapping is a node under construction, written on one line unless made a block.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}} }

func (m mapping) set(key string, v *yaml.Node) mapping {
	m.Content = append(m.Content, textNode(key), v)
	return m
}

// setInt leaves out the usual value.
func (m mapping) setInt(key string, v, usual int) mapping {
	if v == usual {
		return m
	}
	return m.set(key, intNode(v))
}

func (m mapping) setFlag(key string, on bool) mapping {
	if !on {
		return m
	}
	return m.set(key, &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
}

func (m mapping) block() *yaml.Node {
	m.Style = 0
	return m.Node
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	// YAML 1.1 parsers, such as Python's, take these for booleans.
	oldBoolean = regexp.MustCompile(`^(?i:yes|no|on|off)$`)
)

func textNode(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(s, "\ufffd")}
	if !plainText.MatchString(s) || oldBoolean.MatchString(s) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func intNode(v int) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(v)} }

// floatNode writes as text the values that JSON has no number for.
func floatNode(v float64) *yaml.Node {
	if notFinite(v) {
		return textNode(formatFloat(v))
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: formatFloat(v)}
}

func listNode[T any](items []T, node func(T) *yaml.Node) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		n.Content = append(n.Content, node(item))
	}
	return n
}
