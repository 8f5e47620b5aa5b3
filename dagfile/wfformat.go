package dagfile

import (
	"cmp"
	"errors"
)

// wfWorkflow is a WfCommons workflow. From schema 1.5 the structure and the
// run times are in two lists, joined by id; before, in one, keyed by name.
type wfWorkflow struct {
	Specification struct {
		Tasks []wfTask `json:"tasks"`
	} `json:"specification"`
	Execution struct {
		Tasks []wfTask `json:"tasks"`
	} `json:"execution"`
	Tasks []wfTask `json:"tasks"`
	Jobs  []wfTask `json:"jobs"`
}

type wfTask struct {
	ID         jsonName   `json:"id"`
	Name       jsonName   `json:"name"`
	Parents    []jsonName `json:"parents"`
	Children   []jsonName `json:"children"`
	Seconds    *float64   `json:"runtimeInSeconds"`
	OldSeconds *float64   `json:"runtime"`
	Command    struct {
		Program string `json:"program"`
	} `json:"command"`
}

func (w *wfWorkflow) read(d *draft) error {
	d.unit = "WfFormat's seconds"
	list, tasks, key := "specification.tasks", w.Specification.Tasks, func(t wfTask) jsonName { return cmp.Or(t.ID, t.Name) }
	if tasks == nil {
		list, tasks, key = "tasks", w.Tasks, func(t wfTask) jsonName { return cmp.Or(t.Name, t.ID) }
	}
	if tasks == nil {
		list, tasks = "jobs", w.Jobs
	}
	if tasks == nil {
		return errors.New(`the workflow has no "specification" with "tasks"`)
	}
	for i, t := range tasks {
		o := origin{at: place{list, i}, kernel: cmp.Or(t.Command.Program, string(t.Name))}
		if _, err := d.addSynthetic(string(key(t)), cmp.Or(t.Seconds, t.OldSeconds), o); err != nil {
			return err
		}
	}
	for i, t := range tasks {
		for _, parent := range t.Parents {
			if err := d.linkNames(string(parent), string(key(t)), place{list, i}); err != nil {
				return err
			}
		}
		for _, child := range t.Children {
			if err := d.linkNames(string(key(t)), string(child), place{list, i}); err != nil {
				return err
			}
		}
	}
	return w.readRunTimes(d)
}

func (w *wfWorkflow) readRunTimes(d *draft) error {
	for i, t := range w.Execution.Tasks {
		at := place{"execution.tasks", i}
		id, err := d.find(string(t.ID), at)
		if err != nil {
			return err
		}
		o := &d.origins[id]
		o.kernel = cmp.Or(t.Command.Program, o.kernel)
		if t.Seconds == nil {
			continue
		}
		if o.costed {
			return at.errorf("task %q has two run times", t.ID)
		}
		if err := checkCost(*t.Seconds); err != nil {
			return at.errorf("task %q: %w", t.ID, err)
		}
		d.Task(id).Cost, o.costed = *t.Seconds, true
	}
	return nil
}
