// Package parsed holds a graph while it is read from a file, in any format.
package parsed

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/suggest"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A Graph is a graph as a reader finds it, before costs are settled. It keeps the
// first error and then takes no more tasks or edges, so readers need not check each step.
type Graph struct {
	dag.Builder
	Path    string
	Err     error
	Origins []Origin // by TaskID
	ids     map[string]dag.TaskID
	edges   int
	// Unit names the unit of the file's costs, unless that is microseconds.
	Unit  string
	noted map[string]bool
}

// An Origin is what a file says of a task, beyond what dag.Task holds.
type Origin struct {
	At textfile.Place
	// Kernel is a second name, which tasks may share, for a cost table to use.
	Kernel string
	// Costed tells a cost of zero from none.
	Costed bool
}

// New returns an empty graph for the file at path.
func New(path string) *Graph {
	return &Graph{Path: path, ids: map[string]dag.TaskID{}, noted: map[string]bool{}}
}

// Len returns the number of tasks so far.
func (g *Graph) Len() dag.TaskID { return dag.TaskID(len(g.Origins)) }

// Name is what dag.Graph.Name will return.
func (g *Graph) Name(id dag.TaskID) string {
	if name := g.Task(id).Name; name != "" {
		return name
	}
	return "#" + strconv.Itoa(int(id))
}

// Notef adds a note once, and keeps a file's control characters off the terminal.
func (g *Graph) Notef(format string, args ...any) {
	note := strings.Join(strings.FieldsFunc(fmt.Sprintf(format, args...), unicode.IsControl), " ")
	if !g.noted[note] {
		g.noted[note] = true
		g.AddNote(note)
	}
}

// Check keeps err, which may be nil, if it is the first.
func (g *Graph) Check(at textfile.Place, err error) {
	if g.Err == nil {
		g.Err = at.Wrap(err)
	}
}

// Int is textfile.Int, keeping its error.
func (g *Graph) Int(at textfile.Place, what, text string, lo, hi int) int {
	v, err := textfile.Int(what, text, lo, hi)
	g.Check(at, err)
	return v
}

// Add adds a task, whose name must be new.
func (g *Graph) Add(t dag.Task, o Origin) {
	if g.Check(o.At, dag.CheckSize(len(g.Origins)+1, 0)); g.Err != nil {
		return
	}
	if part := t.Threads % dag.WarpSize; part != 0 && t.Kind() == dag.SyntheticTask {
		t.Threads += dag.WarpSize - part
		g.Notef("block sizes are rounded up to whole warps of %d threads", dag.WarpSize)
	}
	id := g.AddTask(t)
	g.Origins = append(g.Origins, o)
	name := g.Name(id)
	if first, ok := g.ids[name]; ok {
		g.Err = o.At.Errorf("task %q is defined twice, first at %v", name, g.Origins[first].At)
	}
	g.ids[name] = id
}

// AddSynthetic adds a task known only by its name and, unless nil, its cost.
func (g *Graph) AddSynthetic(name string, cost *float64, o Origin) {
	if name == "" {
		g.Check(o.At, errors.New("a task has no name"))
	}
	t := dag.Task{Name: name, Synthetic: &dag.Synthetic{}}
	if cost != nil {
		t.Cost, o.Costed = *cost, true
	}
	g.Add(t, o)
}

// Find returns the task with a name. Readers call it once every task is added,
// so that a file may name a task before defining it.
func (g *Graph) Find(name string, at textfile.Place) dag.TaskID {
	id, ok := g.ids[name]
	if !ok && g.Err == nil {
		g.Check(at, suggest.Unknown("task", name, slices.Sorted(maps.Keys(g.ids))))
	}
	return id
}

// Link adds an edge.
func (g *Graph) Link(from, to dag.TaskID, at textfile.Place) {
	g.edges++
	switch g.Check(at, dag.CheckSize(0, g.edges)); {
	case g.Err != nil:
	case from == to:
		g.Err = at.Errorf("task %q depends on itself", g.Name(to))
	default:
		g.AddEdge(from, to)
	}
}

// Build validates the graph, and places any error.
func (g *Graph) Build() (*dag.Graph, error) {
	if g.Err != nil {
		return nil, g.Err
	}
	built, err := g.Builder.Build()
	if task, ok := errors.AsType[*dag.TaskError](err); ok {
		return nil, g.Origins[task.Task].At.Wrap(err)
	}
	if cycle, ok := errors.AsType[*dag.CycleError](err); ok {
		return nil, g.Origins[cycle.Tasks[0]].At.Wrap(err)
	}
	return built, err
}
