package dagfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dagbench/dagbench/dag"
)

// readDOT reads a Graphviz digraph, with a task for each node.
func readDOT(d *draft, text string) error {
	g, err := resolveDOT(text)
	if err != nil {
		return err
	}
	if isCUDADump(g) {
		return readCUDADump(d, g)
	}
	costAttr := g.costAttr()
	if costAttr != attrCost {
		d.unit = "the " + attrNames[costAttr] + " attribute"
	}
	if g.edgeCostLine != 0 {
		d.notef("warning: line %d gives an edge a cost, which is ignored; give it to a task, as in a [cost=2ms]", g.edgeCostLine)
	}
	for i := range g.nodes {
		n := &g.nodes[i]
		if n.text == "" {
			return line(n.line).errorf("a task has no name")
		}
		t, err := n.task(d, costAttr)
		if err != nil {
			return err
		}
		o := origin{line(n.line), n.attrs[attrLabel].text, n.has(costAttr) || n.has(attrRounds)}
		if _, err := d.add(t, o); err != nil {
			return err
		}
	}
	return g.link(d)
}

func (n *dotNode) has(attr int) bool { return n.attrs[attr].line != 0 }

// costAttr picks one attribute for all costs, since their units differ. DAGGEN writes size.
func (g *dotGraph) costAttr() int {
	for _, attr := range [...]int{attrCost, attrSize, attrWeight} {
		if slices.ContainsFunc(g.nodes, func(n dotNode) bool {
			drawingSize := attr == attrSize && strings.ContainsAny(n.attrs[attr].text, ",!")
			return n.has(attr) && !drawingSize
		}) {
			return attr
		}
	}
	return attrCost
}

func (n *dotNode) task(d *draft, costAttr int) (dag.Task, error) {
	var first error
	check := func(attr int, err error) {
		if err != nil && first == nil {
			first = line(n.attrs[attr].line).errorf("task %q: %w", n.text, err)
		}
	}
	integer := func(attr, lo, hi int) int {
		if !n.has(attr) {
			return 0
		}
		v, err := parseInt(attrNames[attr], n.attrs[attr].text, lo, hi)
		check(attr, err)
		return v
	}

	var t dag.Task
	switch {
	case n.has(attrCopy) && n.has(attrBytes):
		fromName, toName, _ := strings.Cut(n.attrs[attrCopy].text, " to ")
		from, fromErr := parseSpace(fromName)
		to, toErr := parseSpace(toName)
		check(attrCopy, cmp.Or(fromErr, toErr))
		t.Copy = d.standInCopy(n.text, from, to, integer(attrBytes, 1, dag.MaxBufferBytes))
	case n.has(attrMemset) && n.has(attrBytes):
		t.Memset = d.standInMemset(n.text, byte(integer(attrMemset, 0, math.MaxUint8)), integer(attrBytes, 1, dag.MaxBufferBytes))
	default:
		t.Synthetic = &dag.Synthetic{Type: n.attrs[attrSynthetic].text, Rounds: integer(attrRounds, 0, math.MaxInt)}
		t.Blocks = integer(attrBlocks, 1, math.MaxInt32)
		t.Threads = integer(attrThreads, 1, dag.MaxThreads)
		t.Shared = integer(attrShared, 0, math.MaxInt32)
	}
	t.Name = n.text
	if n.has(costAttr) {
		var err error
		if text := n.attrs[costAttr].text; costAttr == attrCost {
			t.Cost, err = parseCost(text, 1)
		} else if t.Cost, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil {
			err = fmt.Errorf("%s %s is not a number", attrNames[costAttr], excerpt(text))
		}
		check(costAttr, cmp.Or(err, checkCost(t.Cost)))
	}
	return t, first
}
