package native

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/dagbench/dagbench/internal/textfile"
)

// A native file is read as a tree of yaml.Node, whether it is YAML or JSON,
// which gives both one schema and errors with lines.

// maxAliasBytes bounds what YAML aliases add to a file, counting 8 bytes and its text for a node.
const maxAliasBytes = 64 << 20

func parseYAML(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, textfile.ErrEmpty
		case errors.Is(err, io.EOF):
			_, err := (&expansion{sizes: map[*yaml.Node]int{}}).measure(root, 0)
			return root, err
		case err != nil:
			return nil, explainYAML(text, err)
		case len(document.Content) == 0 || resolve(document.Content[0]) == nil:
		case root != nil:
			return nil, textfile.Line(document.Line).Errorf("a second YAML document starts here; a file holds one graph")
		default:
			root = document.Content[0]
		}
	}
}

// explainYAML also finds the lines that the parser leaves out: the first, and those of two faults.
func explainYAML(text string, err error) error {
	at, cause := textfile.Line(1), strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(cause, "line %d:", &at.N); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	} else if rest, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		name, _, _ := strings.Cut(rest, "'")
		at = textfile.LineAt(text, strings.Index(text, "*"+name))
	} else if strings.HasPrefix(cause, "control characters") {
		at = textfile.LineAt(text, strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }))
	}
	return at.Errorf("invalid YAML: %s", cause)
}

// An expansion measures a tree as if its aliases were written out, without doing so.
type expansion struct {
	sizes map[*yaml.Node]int // of the anchors that have ended
	added int
}

func (e *expansion) measure(n *yaml.Node, depth int) (int, error) {
	if depth > textfile.MaxNesting {
		return 0, textfile.Line(n.Line).Wrap(textfile.ErrTooDeep)
	}
	if n.Kind == yaml.AliasNode {
		size, ended := e.sizes[n.Alias]
		if !ended {
			return 0, textfile.Line(n.Line).Errorf("alias *%s is part of its own anchor", n.Value)
		}
		if e.added += size; e.added > maxAliasBytes {
			return 0, textfile.Line(n.Line).Errorf("aliases expand to more than the limit of %d MiB", maxAliasBytes>>20)
		}
		return size, nil
	}
	total := 8 + len(n.Value)
	for _, child := range n.Content {
		size, err := e.measure(child, depth+1)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if n.Anchor != "" {
		e.sizes[n] = total
	}
	return total, nil
}

// resolve follows an alias, and returns nil for a value that is missing or null.
func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n == nil || n.Tag == "!!null" {
		return nil
	}
	return n
}

// parseJSON takes valid JSON. The YAML parser would refuse some, such as surrogate pairs.
func parseJSON(text string) (*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for at, offset := 1, int64(0); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0], nil
		}
		if err != nil {
			return nil, err
		}
		at += strings.Count(text[offset:decoder.InputOffset()], "\n")
		offset = decoder.InputOffset()
		n := &yaml.Node{Kind: yaml.ScalarNode, Line: at}
		switch token := token.(type) {
		case nil:
			n.Tag = "!!null"
		case string:
			n.Value = token
		case json.Number:
			n.Value = token.String()
		case bool:
			n.Value = strconv.FormatBool(token)
		case json.Delim:
			switch token {
			case '{':
				n.Kind = yaml.MappingNode
			case '[':
				n.Kind = yaml.SequenceNode
			default:
				open = open[:len(open)-1]
				continue
			}
		}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, n)
		if n.Kind != yaml.ScalarNode {
			if open = append(open, n); len(open) > textfile.MaxNesting+1 {
				return nil, textfile.Line(at).Wrap(textfile.ErrTooDeep)
			}
		}
	}
}
