package dot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A parser reads DOT by recursive descent, straight into a File. After an error
// it sees only the end of the text, so callers need not check.
type parser struct {
	*File
	err          error
	token        string
	kind         tokenKind
	offset, line int // of the token
	depth        int
	ids          map[string]dag.TaskID
	// mentions lists nodes as they appear, so that a subgraph's are one slice of it.
	mentions  []dag.TaskID
	subgraphs map[string]bool
}

// Parse reads a digraph, and resolves its subgraphs and defaults.
func Parse(text string) (*File, error) {
	p := parser{File: &File{text: text}, line: 1, ids: map[string]dag.TaskID{}, subgraphs: map[string]bool{}}
	if p.advance(); p.kind == end && p.err == nil {
		return nil, textfile.ErrEmpty
	}
	if p.accept("strict"); p.token == "graph" {
		p.fail(errUndirected)
	}
	if p.expect("digraph"); p.kind == name {
		p.name()
	}
	if p.block(attrs{}); p.token == "digraph" || p.token == "strict" {
		p.fail(errors.New("a second graph starts here; a file holds one"))
	}
	p.expect("")
	return p.File, p.err
}

var errUndirected = errors.New(`the graph is undirected; dependencies need "digraph" and "->"`)

func (p *parser) fail(err error) {
	if p.err == nil && err != nil {
		p.err, p.token, p.kind = textfile.Line(p.line).Wrap(err), "", end
	}
}

func (p *parser) advance() {
	for p.kind = blank; p.kind == blank && p.err == nil; {
		p.offset, p.line = p.offset+len(p.token), p.line+strings.Count(p.token, "\n")
		p.token, p.kind = nextToken(p.text[p.offset:])
	}
	switch {
	case p.err != nil:
		p.kind = end
	case p.kind == unfinished:
		p.fail(fmt.Errorf("a string or comment starts here and never ends: %w", textfile.ErrTruncated))
	case p.token == "--":
		p.fail(errUndirected)
	}
}

func (p *parser) accept(token string) bool {
	found := p.token == token
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.unexpected()
	}
}

func (p *parser) unexpected() {
	if p.kind == end {
		p.fail(textfile.ErrTruncated)
	}
	p.fail(fmt.Errorf("invalid DOT: unexpected %s", textfile.Excerpt(p.token)))
}

func (p *parser) name() string {
	if p.kind != name {
		p.unexpected()
		return ""
	}
	defer p.advance()
	return unquote(p.token)
}

// block reads statements in braces, whose defaults end with it.
func (p *parser) block(defaults attrs) {
	if p.depth++; p.depth > textfile.MaxNesting {
		p.fail(textfile.ErrTooDeep)
	}
	for p.expect("{"); p.kind != end && p.token != "}"; p.accept(";") {
		switch {
		case p.accept("node"):
			p.attributes().override(&defaults)
		case p.accept("graph"), p.accept("edge"):
			p.attributes()
		case p.kind == name && p.nextIs("="):
			p.attribute(&attrs{})
		default:
			p.nodesOrEdges(&defaults)
		}
	}
	p.expect("}")
	p.depth--
}

func (p *parser) nextIs(token string) bool {
	ahead := *p
	ahead.advance()
	return ahead.token == token
}

func (p *parser) attributes() (a attrs) {
	for p.accept("[") {
		for p.kind == name {
			if p.attribute(&a); !p.accept(",") {
				p.accept(";")
			}
		}
		p.expect("]")
	}
	return a
}

func (p *parser) attribute(a *attrs) {
	attr := slices.Index(attrNames[:], strings.ToLower(p.name()))
	if p.expect("="); attr >= 0 && p.kind == name {
		a[attr] = int32(p.offset)
	}
	p.name()
}

func (p *parser) nodesOrEdges(defaults *attrs) {
	isNode := p.kind == name
	from := p.end(defaults, false)
	if p.token != "->" {
		if isNode {
			p.define(from, p.attributes())
		}
		return
	}
	for p.accept("->") {
		at, to := textfile.Line(p.line), p.end(defaults, true)
		if err := p.Connect(from, to); err != nil {
			p.fail(at.Wrap(err))
		}
		from = to
	}
	if a := p.attributes(); a[attrCost] != 0 {
		p.edgeCost = a[attrCost]
	}
}

// end reads a node or a subgraph, which may be one end of an edge, and returns its nodes.
func (p *parser) end(defaults *attrs, inEdge bool) []dag.TaskID {
	start := len(p.mentions)
	if p.kind == name {
		p.mention(defaults)
		return p.mentions[start:]
	}
	var title string
	if p.accept("subgraph") && p.kind == name {
		title = p.name()
	}
	if p.block(*defaults); p.subgraphs[title] && (inEdge || p.token == "->") {
		p.fail(fmt.Errorf("subgraph %q is reopened in an edge; list its tasks there", title))
	}
	p.subgraphs[title] = title != ""
	return p.mentions[start:]
}

func (p *parser) mention(defaults *attrs) {
	at := p.line
	name := p.name()
	id, ok := p.ids[name]
	if name == "" {
		p.fail(textfile.Line(at).Errorf("a task has no name"))
	}
	if !ok {
		p.fail(dag.CheckSize(len(p.Nodes)+1, 0))
		id = dag.TaskID(len(p.Nodes))
		p.ids[name], p.Nodes = id, append(p.Nodes, &Node{Name: name, Line: at, attrs: *defaults})
	}
	p.mentions = append(p.mentions, id)
	for p.accept(":") {
		p.name() // of a port
	}
}

// define lets a node gather attributes from several statements, but not two costs.
func (p *parser) define(nodes []dag.TaskID, a attrs) {
	for _, id := range nodes {
		n, cost := p.Nodes[id], a[attrCost]
		if before := n.attrs[attrCost]; n.ownCost && cost != 0 && p.value(cost) != p.value(before) {
			p.fail(p.place(cost).Errorf("task %q is defined twice, first at %v with another cost", n.Name, p.place(before)))
		}
		a.override(&n.attrs)
		n.ownCost = n.ownCost || cost != 0
	}
}
