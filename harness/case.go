package harness

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/internal/timeline"
	"github.com/dagbench/dagbench/harness/internal/verify"
	"github.com/dagbench/dagbench/harness/result"
)

// A Case is a graph to measure more than once. Between measurements it keeps the
// inputs, the expected outputs and the lower bound, and nothing on the device.
// It takes one call at a time.
type Case struct {
	harness  *Harness
	workload string
	expected *verify.Expected
	alone    *timeline.Alone
}

// Case returns a case whose rows have that workload's name.
func (h *Harness) Case(workload string, g *dag.Graph) *Case {
	return &Case{harness: h, workload: workload, expected: verify.Expect(g, 0)}
}

// Graph returns the graph that is run.
func (c *Case) Graph() *dag.Graph { return c.expected.Graph }

// Measure is as Harness.Measure.
func (c *Case) Measure(ctx context.Context, entries []Entry, o Options) ([]result.Row, error) {
	g, width := c.Graph(), 0
	if c.expected.Seed != o.Seed {
		c.expected, c.alone = verify.Expect(g, o.Seed), nil
	}
	for _, level := range g.Levels() {
		width = max(width, len(level))
	}
	m := &measurement{Case: c, Options: o, ctx: ctx}
	m.Budget = cmp.Or(m.Budget, time.Second)
	for _, e := range entries {
		t := &trial{Entry: e, row: result.Row{
			Workload: c.workload, Backend: e.Name, Device: "cpu", Tasks: g.Len(), Width: width, Notes: slices.Clone(g.Notes()),
		}}
		if _, t.onGPU = e.Backend.(backends.GPU); t.onGPU && c.harness.Device != nil {
			t.row.Device = c.harness.Device.Name
		}
		m.trials = append(m.trials, t)
	}
	m.run()
	if err := cmp.Or(ctx.Err(), m.saveErr); err != nil {
		return nil, err
	}
	rows := make([]result.Row, len(entries))
	for i, t := range m.trials {
		rows[i] = t.finalRow()
	}
	return rows, nil
}
