// Package stg reads the Standard Task Graph format.
package stg

import (
	"fmt"
	"strconv"

	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/dagfile/internal/parsed"
	"github.com/dagbench/dagbench/internal/textfile"
)

type task struct {
	at    textfile.Place
	id    int
	cost  float64
	preds []int
	// pending counts predecessors yet to come, on lines of their own.
	pending int
}

// Read reads a Standard Task Graph: a count n, then tasks 0 to n+1, of which
// the first and last are dummies.
func Read(g *parsed.Graph, text string) error {
	g.Unit = "STG's processing time"
	n, tasks, err := parse(text)
	if err != nil {
		return err
	}
	seen := make([]bool, n+2)
	for _, t := range tasks {
		if seen[t.id] {
			return t.at.Errorf("task %d is defined twice", t.id)
		}
		seen[t.id] = true
		if t.id != 0 && t.id != n+1 {
			if _, err := g.AddSynthetic(strconv.Itoa(t.id), &t.cost, parsed.Origin{At: t.at}); err != nil {
				return err
			}
		} else if t.cost != 0 || t.id == 0 && len(t.preds) > 0 {
			return t.at.Errorf("task %d is a dummy: the entry and exit cost nothing, and the entry follows no task", t.id)
		}
	}
	if len(tasks) < n+2 {
		return fmt.Errorf("%d of %d tasks are there, counting the dummy entry and exit: %w", len(tasks), n+2, textfile.ErrTruncated)
	}
	for _, t := range tasks {
		for _, p := range t.preds {
			if p == 0 || t.id == n+1 {
				continue
			}
			if err := g.LinkNames(strconv.Itoa(p), strconv.Itoa(t.id), t.at); err != nil {
				return err
			}
		}
	}
	return nil
}

func parse(text string) (n int, tasks []task, err error) {
	for at, fields := range textfile.Records(text, "#") {
		switch {
		case n == 0 && len(fields) != 1:
			return 0, nil, at.Errorf("the first line must hold only the number of tasks")
		case n == 0:
			n, err = textfile.Int("the number of tasks", fields[0], 1, dag.MaxTasks)
		case len(tasks) > 0 && tasks[len(tasks)-1].pending > 0:
			err = tasks[len(tasks)-1].parseEdge(fields, n)
		default:
			t := task{at: at}
			err = t.parse(fields, n)
			tasks = append(tasks, t)
		}
		if err != nil {
			return 0, nil, at.Wrap(err)
		}
	}
	switch {
	case n == 0:
		return 0, nil, textfile.ErrEmpty
	case len(tasks) > 0 && tasks[len(tasks)-1].pending > 0:
		return 0, nil, tasks[len(tasks)-1].at.Wrap(textfile.ErrTruncated)
	}
	return n, tasks, nil
}

func (t *task) parse(fields []string, n int) (err error) {
	if len(fields) < 3 {
		return fmt.Errorf("a task needs a number, a cost and a count of predecessors: %w", textfile.ErrTruncated)
	}
	if t.id, err = textfile.Int("the task number", fields[0], 0, n+1); err != nil {
		return err
	}
	if t.cost, err = strconv.ParseFloat(fields[1], 64); err != nil {
		return fmt.Errorf("cost %s is not a number", textfile.Excerpt(fields[1]))
	}
	if t.pending, err = textfile.Int("the count of predecessors", fields[2], 0, dag.MaxEdges); err != nil {
		return err
	}
	if listed := len(fields) - 3; listed != 0 && listed != t.pending {
		return fmt.Errorf("task %d declares %s and lists %d", t.id, textfile.Count(t.pending, "predecessor"), listed)
	}
	for _, field := range fields[3:] {
		if err := t.addPredecessor(field, n); err != nil {
			return err
		}
	}
	return nil
}

// parseEdge reads a line of the variant with communication costs, which are ignored.
func (t *task) parseEdge(fields []string, n int) error {
	if len(fields) != 2 {
		return fmt.Errorf("task %d still lacks %s", t.id, textfile.Count(t.pending, "predecessor"))
	}
	return t.addPredecessor(fields[0], n)
}

func (t *task) addPredecessor(field string, n int) error {
	p, err := textfile.Int("the predecessor", field, 0, n)
	if err != nil {
		return fmt.Errorf("unknown task: %w", err)
	}
	t.preds = append(t.preds, p)
	t.pending--
	return nil
}
