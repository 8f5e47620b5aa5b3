package dagfile

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// WriteDOT writes the shape of g for Graphviz and for Read: names, edges, costs,
// launch shapes, and the sizes of copies and memsets. Bodies and data are left
// out, so a task with a body reads back as a synthetic one.
func WriteDOT(w io.Writer, g *dag.Graph) error {
	names, err := exportNames(g)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	out.WriteString("digraph {\n  node [shape=box];\n")
	for id := range dag.TaskID(g.Len()) {
		attrs := dotAttributes(g, g.Task(id))
		// Graphviz would draw "&lt;" as "<", and its own number for a name that starts with "%".
		if strings.ContainsAny(names[id], "&%") {
			attrs = append(attrs, "label="+quoteDOT(strings.ReplaceAll(names[id], "&", "&amp;")))
		}
		names[id] = quoteDOT(names[id])
		fmt.Fprintf(&out, "  %s [%s];\n", names[id], strings.Join(attrs, ", "))
	}
	for id := range dag.TaskID(g.Len()) {
		for _, s := range g.Succs(id) {
			if fmt.Fprintf(&out, "  %s -> %s;\n", names[id], names[s]); out.Len() > maxFileBytes {
				return errExportTooLarge
			}
		}
	}
	out.WriteString("}\n")
	return flush(w, &out)
}

func dotAttributes(g *dag.Graph, t *dag.Task) (attrs []string) {
	text := func(attr int, v string) { attrs = append(attrs, attrNames[attr]+"="+quoteDOT(v)) }
	number := func(attr, v, usual int) {
		if v != usual {
			attrs = append(attrs, fmt.Sprintf("%s=%d", attrNames[attr], v))
		}
	}
	if statesCost(t) {
		text(attrCost, formatFloat(t.Cost))
	}
	switch {
	case t.Copy != nil:
		text(attrCopy, fmt.Sprintf("%v to %v", g.Buffers()[t.Copy.Src.Buffer].Space, g.Buffers()[t.Copy.Dst.Buffer].Space))
		number(attrBytes, t.Copy.Bytes, 0)
		return append(attrs, "shape=trapezium")
	case t.Memset != nil:
		number(attrMemset, int(t.Memset.Value), -1)
		number(attrBytes, t.Memset.Bytes, 0)
		return append(attrs, "shape=invtrapezium")
	case t.Synthetic != nil:
		if t.Synthetic.Type != "" {
			text(attrSynthetic, t.Synthetic.Type)
		}
		number(attrRounds, t.Synthetic.Rounds, 0)
	}
	number(attrBlocks, t.Blocks, 1)
	number(attrThreads, t.Threads, dag.DefaultThreads)
	number(attrShared, t.Shared, 0)
	return attrs
}
