package dagfile

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph/formats/dot/ast"

	"github.com/dagbench/dagbench/dag"
)

// The node attributes that mean something here.
const (
	attrLabel = iota
	attrCost
	attrSize
	attrWeight
	attrSynthetic
	attrRounds
	attrBlocks
	attrThreads
	attrShared
	attrCopy
	attrMemset
	attrBytes
)

var attrNames = [...]string{
	"label", "cost", "size", "weight", "synthetic", "rounds", "blocks", "threads", "shared", "copy", "memset", "bytes",
}

type dotAttrs [len(attrNames)]dotID

type dotNode struct {
	dotID
	attrs dotAttrs
	// ownCost is set once the node has a cost that is no default.
	ownCost bool
}

// A bundle stands for an edge from each of some nodes to each of some others.
type bundle struct {
	from, to []dag.TaskID
	line     int
}

// A dotGraph is a DOT file with its subgraphs and defaults resolved.
type dotGraph struct {
	nodes   []dotNode // by TaskID
	bundles []bundle
	// edgeCostLine is a line that gives an edge a cost, if any does.
	edgeCostLine int

	ids    dotIDs
	byName map[string]dag.TaskID
	// mentions lists nodes as they appear, so that a subgraph's are one slice of it.
	mentions  []dag.TaskID
	subgraphs map[string]bool
	edges     int
}

func resolveDOT(text string) (*dotGraph, error) {
	file, ids, err := parseDOT(text)
	if err != nil {
		return nil, err
	}
	if len(file.Graphs) != 1 {
		return nil, fmt.Errorf("the file holds %d graphs, not one", len(file.Graphs))
	}
	g := &dotGraph{ids: ids, byName: map[string]dag.TaskID{}, subgraphs: map[string]bool{}}
	return g, g.statements(file.Graphs[0].Stmts, dotAttrs{})
}

func (g *dotGraph) statements(list []ast.Stmt, defaults dotAttrs) error {
	for _, s := range list {
		var err error
		switch s := s.(type) {
		case *ast.NodeStmt:
			err = g.define(s, &defaults)
		case *ast.EdgeStmt:
			err = g.chain(s, &defaults)
		case *ast.Subgraph:
			err = g.subgraph(s, &defaults)
		case *ast.AttrStmt:
			if s.Kind == ast.NodeKind {
				g.assign(&defaults, s.Attrs)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assign reports whether one of the attributes was a cost.
func (g *dotGraph) assign(attrs *dotAttrs, list []*ast.Attr) (cost bool) {
	for _, a := range list {
		if i := slices.Index(attrNames[:], strings.ToLower(g.ids.get(a.Key).text)); i >= 0 {
			attrs[i], cost = g.ids.get(a.Val), cost || i == attrCost
		}
	}
	return cost
}

func (g *dotGraph) mention(n *ast.Node, defaults *dotAttrs) (dag.TaskID, error) {
	name := g.ids.get(n.ID)
	id, ok := g.byName[name.text]
	if !ok {
		if err := dag.CheckSize(len(g.nodes)+1, 0); err != nil {
			return 0, line(name.line).wrap(err)
		}
		id = dag.TaskID(len(g.nodes))
		g.byName[name.text] = id
		g.nodes = append(g.nodes, dotNode{dotID: name, attrs: *defaults})
	}
	g.mentions = append(g.mentions, id)
	return id, nil
}

// define lets a node gather attributes from several statements, but not two costs.
func (g *dotGraph) define(s *ast.NodeStmt, defaults *dotAttrs) error {
	id, err := g.mention(s.Node, defaults)
	if err != nil {
		return err
	}
	n := &g.nodes[id]
	before := n.attrs[attrCost]
	if g.assign(&n.attrs, s.Attrs) {
		if now := n.attrs[attrCost]; n.ownCost && now.text != before.text {
			return line(now.line).errorf("task %q is defined twice, first at line %d with another cost", n.text, before.line)
		}
		n.ownCost = true
	}
	return nil
}

func (g *dotGraph) subgraph(s *ast.Subgraph, defaults *dotAttrs) error {
	if s.ID != "" {
		g.subgraphs[g.ids.get(s.ID).text] = true
	}
	return g.statements(s.Stmts, *defaults)
}

// end returns the nodes at one end of an edge, and its line if it has one.
func (g *dotGraph) end(v ast.Vertex, defaults *dotAttrs) (nodes []dag.TaskID, at int, err error) {
	start := len(g.mentions)
	switch v := v.(type) {
	case *ast.Node:
		at = g.ids.get(v.ID).line
		_, err = g.mention(v, defaults)
	case *ast.Subgraph:
		if name := g.ids.get(v.ID); v.ID != "" && g.subgraphs[name.text] {
			return nil, 0, line(name.line).errorf("subgraph %q is reopened in an edge; list its tasks there", name.text)
		}
		err = g.subgraph(v, defaults)
	}
	return g.mentions[start:], at, err
}

func (g *dotGraph) chain(s *ast.EdgeStmt, defaults *dotAttrs) error {
	var attrs dotAttrs
	if g.assign(&attrs, s.Attrs) {
		g.edgeCostLine = attrs[attrCost].line
	}
	from, fromLine, err := g.end(s.From, defaults)
	if err != nil {
		return err
	}
	for e := s.To; e != nil; e = e.To {
		to, toLine, err := g.end(e.Vertex, defaults)
		if err != nil {
			return err
		}
		if err := g.connect(bundle{from, to, max(fromLine, toLine)}); err != nil {
			return err
		}
		from, fromLine = to, toLine
	}
	return nil
}

// connect only counts the edges, so that too many are refused before any is made.
func (g *dotGraph) connect(b bundle) error {
	if len(b.from) == 0 || len(b.to) == 0 {
		return nil
	}
	g.edges += len(b.from) * len(b.to)
	g.bundles = append(g.bundles, b)
	return line(b.line).wrap(dag.CheckSize(0, g.edges))
}

// link adds the edges to a draft that holds a task for each node.
func (g *dotGraph) link(d *draft) error {
	for _, b := range g.bundles {
		for _, from := range b.from {
			for _, to := range b.to {
				if err := d.link(from, to, line(b.line)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
