package dagfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/suggest"
)

// A draft is a graph as a reader finds it, before costs are settled.
type draft struct {
	dag.Builder
	path    string
	origins []origin // by TaskID
	ids     map[string]dag.TaskID
	edges   int
	// unit names the unit of the file's costs, unless that is microseconds.
	unit  string
	noted map[string]bool
}

// An origin is what a file says of a task, beyond what dag.Task holds.
type origin struct {
	at place
	// kernel is a second name, which tasks may share, for a cost table to use.
	kernel string
	// costed tells a cost of zero from none.
	costed bool
}

func newDraft(path string) *draft {
	return &draft{path: path, ids: map[string]dag.TaskID{}, noted: map[string]bool{}}
}

func (d *draft) len() dag.TaskID { return dag.TaskID(len(d.origins)) }

// name is what dag.Graph.Name will return.
func (d *draft) name(id dag.TaskID) string {
	if name := d.Task(id).Name; name != "" {
		return name
	}
	return "#" + strconv.Itoa(int(id))
}

// notef adds a note once, and keeps a file's control characters off the terminal.
func (d *draft) notef(format string, args ...any) {
	note := strings.Join(strings.FieldsFunc(fmt.Sprintf(format, args...), unicode.IsControl), " ")
	if !d.noted[note] {
		d.noted[note] = true
		d.AddNote(note)
	}
}

func (d *draft) add(t dag.Task, o origin) (dag.TaskID, error) {
	if err := dag.CheckSize(len(d.origins)+1, 0); err != nil {
		return 0, o.at.wrap(err)
	}
	if part := t.Threads % dag.WarpSize; part != 0 && t.Synthetic != nil {
		t.Threads += dag.WarpSize - part
		d.notef("block sizes are rounded up to whole warps of %d threads", dag.WarpSize)
	}
	id := d.AddTask(t)
	d.origins = append(d.origins, o)
	name := d.name(id)
	if first, ok := d.ids[name]; ok {
		return 0, o.at.errorf("task %q is defined twice, first at %v", name, d.origins[first].at)
	}
	d.ids[name] = id
	return id, nil
}

// addSynthetic adds a task known only by its name and, unless nil, its cost.
func (d *draft) addSynthetic(name string, cost *float64, o origin) (dag.TaskID, error) {
	if name == "" {
		return 0, o.at.errorf("a task has no name")
	}
	t := dag.Task{Name: name, Synthetic: &dag.Synthetic{}}
	if cost != nil {
		t.Cost, o.costed = *cost, true
	}
	return d.add(t, o)
}

func (d *draft) find(name string, at place) (dag.TaskID, error) {
	id, ok := d.ids[name]
	if !ok {
		var names []string
		for id := range d.len() {
			names = append(names, d.name(id))
		}
		return 0, at.wrap(suggest.Unknown("task", name, names))
	}
	return id, nil
}

func (d *draft) link(from, to dag.TaskID, at place) error {
	if from == to {
		return at.errorf("task %q depends on itself", d.name(to))
	}
	d.edges++
	if err := dag.CheckSize(0, d.edges); err != nil {
		return at.wrap(err)
	}
	d.AddEdge(from, to)
	return nil
}

// linkNames adds an edge. Readers call it once every task is added, so that a
// file may name a task before defining it.
func (d *draft) linkNames(from, to string, at place) error {
	f, err := d.find(from, at)
	if err != nil {
		return err
	}
	t, err := d.find(to, at)
	if err != nil {
		return err
	}
	return d.link(f, t, at)
}

func (d *draft) build() (*dag.Graph, error) {
	g, err := d.Build()
	if task, ok := errors.AsType[*dag.TaskError](err); ok {
		return nil, d.origins[task.Task].at.wrap(err)
	}
	if cycle, ok := errors.AsType[*dag.CycleError](err); ok {
		return nil, d.origins[cycle.Tasks[0]].at.wrap(err)
	}
	return g, err
}
