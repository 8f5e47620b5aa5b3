package dagfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/dag"
)

// WriteYAML writes g as a native file, from which Read gives back the same
// graph but for Go code: twins and the oracle are left out, and a buffer's Fill
// becomes its data for seed 1. It writes nothing if the file would be too large to read.
func WriteYAML(w io.Writer, g *dag.Graph) error {
	sections, err := describe(g)
	if err != nil {
		return err
	}
	var out, piece bytes.Buffer
	fmt.Fprintf(&out, "version: %d\n", nativeVersion)
	for _, s := range sections {
		heading := s.key + ":\n"
		for item := range s.items {
			out.WriteString(heading)
			heading = ""
			if !s.keyed {
				item = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}
			}
			// An encoder holds on to all that it has written, so each item gets its own.
			piece.Reset()
			encoder := yaml.NewEncoder(&piece)
			encoder.SetIndent(2)
			if err := encoder.Encode(item); err != nil {
				return err
			}
			for l := range bytes.Lines(piece.Bytes()) {
				if len(l) > 1 {
					out.WriteString("  ")
				}
				out.Write(l)
			}
			if out.Len() > maxFileBytes {
				return errExportTooLarge
			}
		}
	}
	return flush(w, &out)
}

// WriteJSON is WriteYAML in JSON.
func WriteJSON(w io.Writer, g *dag.Graph) error {
	sections, err := describe(g)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "{\n  \"version\": %d", nativeVersion)
	for _, s := range sections {
		opening, closing := "[", "]"
		if s.keyed {
			opening, closing = "{", "}"
		}
		before, after := fmt.Sprintf(",\n  %q: %s\n    ", s.key, opening), ""
		for item := range s.items {
			out.WriteString(before)
			before, after = ",\n    ", "\n  "+closing
			if s.keyed {
				writeJSONContent(&out, item)
			} else {
				writeJSONValue(&out, item)
			}
			if out.Len() > maxFileBytes {
				return errExportTooLarge
			}
		}
		out.WriteString(after)
	}
	out.WriteString("\n}\n")
	return flush(w, &out)
}

// A section is a top-level list or, if keyed, a mapping whose items are mappings of one key.
// Items are made as they are written, so that a large graph is never a tree.
type section struct {
	key   string
	keyed bool
	items iter.Seq[*yaml.Node]
}

func writeJSONValue(out *bytes.Buffer, n *yaml.Node) {
	switch n = resolve(n); {
	case n.Kind == yaml.MappingNode:
		out.WriteByte('{')
		writeJSONContent(out, n)
		out.WriteByte('}')
	case n.Kind == yaml.SequenceNode:
		out.WriteByte('[')
		writeJSONContent(out, n)
		out.WriteByte(']')
	case n.Tag == "!!str":
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(n.Value) // a string always encodes
		out.Truncate(out.Len() - len("\n"))
	default:
		out.WriteString(n.Value)
	}
}

func writeJSONContent(out *bytes.Buffer, n *yaml.Node) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			out.WriteString(": ")
		} else if i > 0 {
			out.WriteString(", ")
		}
		writeJSONValue(out, child)
	}
}

var errExportTooLarge = fmt.Errorf("the file would be larger than the limit of %d MiB", maxFileBytes>>20)

func flush(w io.Writer, out *bytes.Buffer) error {
	if out.Len() > maxFileBytes {
		return errExportTooLarge
	}
	_, err := out.WriteTo(w)
	return err
}

// exportNames returns a distinct name for each task: its own, or else "#" and
// its index, with primes if another task is called that.
func exportNames(g *dag.Graph) ([]string, error) {
	names, taken := make([]string, g.Len()), map[string]bool{}
	for id := range dag.TaskID(g.Len()) {
		if name := g.Task(id).Name; strings.HasPrefix(name, "#") {
			taken[name] = true
		}
	}
	for id := range dag.TaskID(g.Len()) {
		for names[id] = g.Name(id); g.Task(id).Name == "" && taken[names[id]]; {
			names[id] += "'"
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !utf8.ValidString(name) }); i >= 0 {
		return nil, fmt.Errorf("the name of task %q is not UTF-8 text", names[i])
	}
	return names, nil
}

// statesCost is true even of a zero cost where Read would otherwise assume one.
func statesCost(t *dag.Task) bool {
	return t.Cost != 0 || t.Synthetic != nil && t.Synthetic.Rounds == 0
}
