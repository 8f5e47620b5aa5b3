package dagfile

import (
	"errors"
	"fmt"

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
	unit string
}

// An origin is what a file says of a task, beyond what dag.Task holds.
type origin struct {
	at place
	// kernel is a second name, which tasks may share, for a cost table to use.
	kernel string
	// costed tells a cost of zero from none.
	costed bool
}

func newDraft(path string) *draft { return &draft{path: path, ids: map[string]dag.TaskID{}} }

func (d *draft) len() dag.TaskID { return dag.TaskID(len(d.origins)) }

func (d *draft) notef(format string, args ...any) { d.AddNote(fmt.Sprintf(format, args...)) }

// add adds a task, which must be known by its name from then on.
func (d *draft) add(t dag.Task, o origin) (dag.TaskID, error) {
	key := t.Name
	if key == "" {
		key = fmt.Sprintf("#%d", d.len())
	}
	if first, ok := d.ids[key]; ok {
		return 0, o.at.errorf("task %q is defined twice, first at %v", key, d.origins[first].at)
	}
	if err := dag.CheckSize(len(d.origins)+1, 0); err != nil {
		return 0, o.at.wrap(err)
	}
	d.ids[key] = d.len()
	d.origins = append(d.origins, o)
	return d.AddTask(t), nil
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
			names = append(names, d.Task(id).Name)
		}
		return 0, at.wrap(suggest.Unknown("task", name, names))
	}
	return id, nil
}

func (d *draft) link(from, to dag.TaskID, at place) error {
	if from == to {
		return at.errorf("task %q depends on itself", d.Task(to).Name)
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
	var (
		task  *dag.TaskError
		cycle *dag.CycleError
	)
	switch {
	case errors.As(err, &task):
		return nil, d.origins[task.Task].at.wrap(err)
	case errors.As(err, &cycle):
		return nil, d.origins[cycle.Tasks[0]].at.wrap(err)
	}
	return g, err
}
