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
		if _, err := g.AddSynthetic(string(key(t)), cmp.Or(t.Seconds, t.OldSeconds), o); err != nil {
			return err
		}
	}
	for i, t := range tasks {
		for _, parent := range t.Parents {
			if err := g.LinkNames(string(parent), string(key(t)), textfile.Place{List: list, N: i}); err != nil {
				return err
			}
		}
		for _, child := range t.Children {
			if err := g.LinkNames(string(key(t)), string(child), textfile.Place{List: list, N: i}); err != nil {
				return err
			}
		}
	}
	return w.readRunTimes(g)
}

func (w *Workflow) readRunTimes(g *parsed.Graph) error {
	for i, t := range w.Execution.Tasks {
		at := textfile.Place{List: "execution.tasks", N: i}
		id, err := g.Find(string(t.ID), at)
		if err != nil {
			return err
		}
		o := &g.Origins[id]
		o.Kernel = cmp.Or(t.Command.Program, o.Kernel)
		if t.Seconds == nil {
			continue
		}
		if o.Costed {
			return at.Errorf("task %q has two run times", t.ID)
		}
		if err := parsed.CheckCost(*t.Seconds); err != nil {
			return at.Errorf("task %q: %w", t.ID, err)
		}
		g.Task(id).Cost, o.Costed = *t.Seconds, true
	}
	return nil
}
