// Package parsed holds a graph while it is read from a file, in any format.
package parsed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/suggest"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A Graph is a graph as a reader finds it, before costs are settled.
type Graph struct {
	dag.Builder
	Path    string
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

func New(path string) *Graph {
	return &Graph{Path: path, ids: map[string]dag.TaskID{}, noted: map[string]bool{}}
}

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

func (g *Graph) Add(t dag.Task, o Origin) (dag.TaskID, error) {
	if err := dag.CheckSize(len(g.Origins)+1, 0); err != nil {
		return 0, o.At.Wrap(err)
	}
	if part := t.Threads % dag.WarpSize; part != 0 && t.Kind() == dag.SyntheticTask {
		t.Threads += dag.WarpSize - part
		g.Notef("block sizes are rounded up to whole warps of %d threads", dag.WarpSize)
	}
	id := g.AddTask(t)
	g.Origins = append(g.Origins, o)
	name := g.Name(id)
	if first, ok := g.ids[name]; ok {
		return 0, o.At.Errorf("task %q is defined twice, first at %v", name, g.Origins[first].At)
	}
	g.ids[name] = id
	return id, nil
}

// AddSynthetic adds a task known only by its name and, unless nil, its cost.
func (g *Graph) AddSynthetic(name string, cost *float64, o Origin) (dag.TaskID, error) {
	if name == "" {
		return 0, o.At.Errorf("a task has no name")
	}
	t := dag.Task{Name: name, Synthetic: &dag.Synthetic{}}
	if cost != nil {
		t.Cost, o.Costed = *cost, true
	}
	return g.Add(t, o)
}

func (g *Graph) Find(name string, at textfile.Place) (dag.TaskID, error) {
	id, ok := g.ids[name]
	if !ok {
		var names []string
		for id := range g.Len() {
			names = append(names, g.Name(id))
		}
		return 0, at.Wrap(suggest.Unknown("task", name, names))
	}
	return id, nil
}

func (g *Graph) Link(from, to dag.TaskID, at textfile.Place) error {
	if from == to {
		return at.Errorf("task %q depends on itself", g.Name(to))
	}
	g.edges++
	if err := dag.CheckSize(0, g.edges); err != nil {
		return at.Wrap(err)
	}
	g.AddEdge(from, to)
	return nil
}

// LinkNames adds an edge. Readers call it once every task is added, so that a
// file may name a task before defining it.
func (g *Graph) LinkNames(from, to string, at textfile.Place) error {
	f, err := g.Find(from, at)
	if err != nil {
		return err
	}
	t, err := g.Find(to, at)
	if err != nil {
		return err
	}
	return g.Link(f, t, at)
}

func (g *Graph) Build() (*dag.Graph, error) {
	built, err := g.Builder.Build()
	if task, ok := errors.AsType[*dag.TaskError](err); ok {
		return nil, g.Origins[task.Task].At.Wrap(err)
	}
	if cycle, ok := errors.AsType[*dag.CycleError](err); ok {
		return nil, g.Origins[cycle.Tasks[0]].At.Wrap(err)
	}
	return built, err
}
