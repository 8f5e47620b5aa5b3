package harness

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/internal/memo"
	"github.com/dagbench/dagbench/harness/internal/timeline"
	"github.com/dagbench/dagbench/harness/internal/verify"
	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/sketch"
)

// A Case is a graph that is measured more than once. Between measurements it keeps the inputs, the expected outputs,
// the tasks' measured times and the choices of trials. It keeps nothing on the device.
// A Case is not safe for concurrent use.
type Case struct {
	harness  *Harness
	workload string

	// The rest holds for one seed, and is reset when the seed changes.
	expected *verify.Expected
	// isolated is nil until a lower bound is first computed.
	isolated *timeline.IsolatedTimes
	minTimes *timeline.MinTimes
	// memo is nil until memoOf is first called.
	memo *memo.Memo
}

// Case returns a case for g. Its rows are labelled with the given workload name.
func (h *Harness) Case(workload string, g *dag.Graph) *Case {
	return &Case{harness: h, workload: workload, expected: verify.Expect(g, 0), minTimes: new(timeline.MinTimes)}
}

func (c *Case) graph() *dag.Graph { return c.expected.Graph }

// Measure runs the graph on each backend and returns one row per entry, in order. The backends' samples are
// interleaved, and the outputs of every run are checked.
//
// Measure returns an error only for invalid options, a cancelled context or a failure of Options.Save.
// Any other failure is reported in the row that it concerns.
func (c *Case) Measure(ctx context.Context, entries []Entry, o Options) ([]result.Row, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	m := c.newMeasurement(ctx, entries, o)
	m.inEachWorkspace(m.measure)
	if err := cmp.Or(ctx.Err(), m.saveErr); err != nil {
		return nil, err
	}

	rows := make([]result.Row, len(entries))
	for i, p := range m.all {
		rows[i] = p.finalRow()
	}
	if i := sketch.Fastest(rows); i < len(rows) {
		rows[i].Drawing = m.all[i].drawing(c.graph())
	}
	return rows, nil
}

// Settle returns the graph and the backend that Measure would plan with. In the graph, tasks that had no cost have
// their measured times. If the backend was named without options, the returned entry has the options that its trial
// chose, and is named by that spec.
func (c *Case) Settle(ctx context.Context, entry Entry, o Options) (*dag.Graph, Entry, error) {
	m := c.newMeasurement(ctx, []Entry{entry}, o)
	m.inEachWorkspace(m.setUp)
	p := m.all[0]
	if err := cmp.Or(ctx.Err(), p.err); err != nil {
		return nil, Entry{}, err
	}
	return m.plannerGraph, Entry{Name: cmp.Or(p.timing.Settled, p.Name), Backend: p.Backend}, nil
}

// newMeasurement applies the options' defaults, and starts a row for each entry.
func (c *Case) newMeasurement(ctx context.Context, entries []Entry, o Options) *measurement {
	g := c.graph()
	if c.expected.Seed != o.Seed {
		c.expected = verify.Expect(g, o.Seed)
		c.isolated = nil
		c.minTimes = new(timeline.MinTimes)
		c.memo = nil
	}

	m := &measurement{Case: c, Options: o, ctx: ctx}
	m.Budget = cmp.Or(m.Budget, time.Second)
	if o.Changing != "" {
		m.SkipTrace = true
		m.SkipBound = true
	}

	width := 0
	for _, level := range g.Levels() {
		width = max(width, len(level))
	}
	// Only a copy can use pageable memory.
	hasPageable := slices.ContainsFunc(g.Buffers(), func(b dag.Buffer) bool { return b.Space == dag.Pageable })
	for _, e := range entries {
		p := &participant{Entry: e, row: result.Row{
			Workload:       c.workload,
			Backend:        e.Name,
			Device:         "cpu",
			Tasks:          g.Len(),
			Width:          width,
			Notes:          slices.Clone(g.Notes()),
			Changing:       o.Changing,
			SetsParameters: m.setsParameters(),
			PageableCopies: hasPageable,
		}}
		_, p.onGPU = e.Backend.(backends.GPU)
		if p.onGPU && c.harness.Device != nil {
			p.row.Device = c.harness.Device.Name
		}
		m.all = append(m.all, p)
	}
	return m
}

// memoOf returns the cache of task costs and trial choices for this graph on the workspace's GPU.
func (c *Case) memoOf(w *verify.Workspace) *memo.Memo {
	if c.memo == nil {
		c.memo = memo.New(w.Graph, w.Inputs(), memo.MachineOf(w.Target.Device, w.Target.Toolkit))
	}
	return c.memo
}
