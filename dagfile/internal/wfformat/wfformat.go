// Package wfformat reads WfCommons workflows.
package wfformat

import (
	"cmp"
	"errors"

	"github.com/dagbench/dagbench/dagfile/internal/jsonfile"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/textfile"
)

// A Workflow is the top of a file. From schema 1.5 the structure and the
// run times are in two lists, joined by id; before, in one, keyed by name.
type Workflow struct {
	Specification struct {
		Tasks []task `json:"tasks"`
	} `json:"specification"`
	Execution struct {
		Tasks []task `json:"tasks"`
	} `json:"execution"`
	Tasks []task `json:"tasks"`
	Jobs  []task `json:"jobs"`
}

type task struct {
	ID         jsonfile.Name   `json:"id"`
	Name       jsonfile.Name   `json:"name"`
	Parents    []jsonfile.Name `json:"parents"`
	Children   []jsonfile.Name `json:"children"`
	Seconds    *float64        `json:"runtimeInSeconds"`
	OldSeconds *float64        `json:"runtime"`
	Command    struct {
		Program string `json:"program"`
	} `json:"command"`
}

// Read adds the tasks and edges.
func (w *Workflow) Read(g *parsed.Graph) error {
	g.Unit = "WfFormat's seconds"
	list, tasks, key := "specification.tasks", w.Specification.Tasks, func(t task) jsonfile.Name { return cmp.Or(t.ID, t.Name) }
	if tasks == nil {
		list, tasks, key = "tasks", w.Tasks, func(t task) jsonfile.Name { return cmp.Or(t.Name, t.ID) }
	}
	if tasks == nil {
		list, tasks = "jobs", w.Jobs
	}
	if tasks == nil {
		return errors.New(`the workflow has no "specification" with "tasks"`)
	}
	for i, t := range tasks {
		o := parsed.Origin{At: textfile.Place{List: list, N: i}, Kernel: cmp.Or(t.Command.Program, string(t.Name))}
		g.AddSynthetic(string(key(t)), cmp.Or(t.Seconds, t.OldSeconds), o)
	}
	for id := range g.Len() {
		at := g.Origins[id].At
		for _, parent := range tasks[id].Parents {
			g.Link(g.Find(string(parent), at), id, at)
		}
		for _, child := range tasks[id].Children {
			g.Link(id, g.Find(string(child), at), at)
		}
	}
	for i, t := range w.Execution.Tasks {
		t.readRunTime(g, textfile.Place{List: "execution.tasks", N: i})
	}
	return nil
}

func (t *task) readRunTime(g *parsed.Graph, at textfile.Place) {
	id := g.Find(string(t.ID), at)
	if g.Err != nil {
		return
	}
	o := &g.Origins[id]
	if o.Kernel = cmp.Or(t.Command.Program, o.Kernel); t.Seconds == nil {
		return
	}
	if o.Costed {
		g.Err = at.Errorf("task %q has two run times", t.ID)
	} else if err := parsed.CheckCost(*t.Seconds); err != nil {
		g.Err = at.Errorf("task %q: %w", t.ID, err)
	}
	g.Task(id).Cost, o.Costed = *t.Seconds, true
}
