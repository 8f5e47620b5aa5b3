package harness

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/internal/timeline"
	"github.com/dagbench/dagbench/harness/internal/verify"
	"github.com/dagbench/dagbench/internal/measure/stage"
)

// addBound gives each row the lower bound on the latency and the mean time of a task, or else a warning.
func (m *measurement) addBound(w *verify.Workspace) {
	err := m.ctx.Err()
	if m.isolated == nil && err == nil {
		m.progress(stage.Bound)
		m.isolated, err = m.timeInIsolation(w)
	}
	if err != nil {
		for _, p := range m.active {
			p.warn("no lower bound: " + err.Error())
		}
		return
	}

	bound := m.isolated.Bound(*m.minTimes)
	for _, p := range m.active {
		p.timing.Bound = bound
		p.row.TaskTime = m.isolated.Mean
	}
}

// traceSerially returns two traced runs of one task at a time, with warm caches, the shorter run first.
// The runs are made once per measurement, and serve both the tasks' costs and the lower bound.
func (m *measurement) traceSerially(w *verify.Workspace) (_ []*timeline.Timeline, err error) {
	if m.harness.Serial == nil {
		return nil, errors.New("the harness has no serial backend")
	}
	if m.serialRuns == nil {
		m.serialRuns, err = traceRuns(withoutFlush(w), w.Graph, m.harness.Serial, 2)
	}
	return m.serialRuns, err
}

// withoutFlush returns a view of the workspace that does not flush the L2 cache before a run.
func withoutFlush(w *verify.Workspace) *verify.Workspace {
	unflushed := *w
	unflushed.Flush = cuda.Fill{}
	return &unflushed
}

// timeInIsolation measures the time that each task takes when nothing else runs.
func (m *measurement) timeInIsolation(w *verify.Workspace) (*timeline.IsolatedTimes, error) {
	runs, err := m.traceSerially(w)
	if err != nil {
		return nil, err
	}
	shorter := runs[0]
	m.minTimes.Add(runs[1], math.Inf(1))
	if shorter.OpaqueTasks() > 0 {
		return nil, errors.New("the blocks of some kernels cannot be timed")
	}

	transferTimes := map[transferKind]float64{}
	times := shorter.IsolatedTimes(w.Target.Device.Properties, func(id dag.TaskID) float64 {
		// Only an executable knows a variable's address. Leaving its copy out keeps the result a lower bound.
		if c := w.Graph.Task(id).Copy; c != nil && c.Variable != nil {
			return 0
		}
		kind, issue := transferOf(w, w.Graph.Task(id))
		if _, ok := transferTimes[kind]; !ok && err == nil {
			transferTimes[kind], err = timeTransfer(w.Target.Stream, issue)
		}
		return transferTimes[kind]
	})
	if err != nil {
		return nil, err
	}

	if times.HasWideTask {
		latency, err := minLatency(withoutFlush(w), m.harness.Serial)
		if err != nil {
			return nil, err
		}
		times.SetUntracedLatency(latency)
	}
	return times, nil
}

// minLatency returns the shortest latency of a few untraced runs on a backend, in microseconds.
func minLatency(w *verify.Workspace, backend backends.Backend) (float64, error) {
	const runs = 3
	x, err := backends.Prepare(backend, w.Graph, w.Target)
	if err != nil {
		return 0, err
	}

	shortest := math.Inf(1)
	for i := 0; i < runs && err == nil; i++ {
		var latency float64
		_, latency, err = runChecked(w, x)
		shortest = min(shortest, latency)
	}
	return shortest, cmp.Or(err, x.Close())
}

// A transferKind identifies the copies or memsets that take the same time, so that only one of them is timed.
type transferKind struct {
	dst, src dag.Space
	bytes    int
	memset   bool
}

// transferOf returns the kind of a copy or memset task, and a function that issues it on the workspace's stream.
func transferOf(w *verify.Workspace, t *dag.Task) (kind transferKind, issue func() error) {
	if m := t.Memset; m != nil {
		op := cuda.Fill{Dst: w.Store.Address(m.Dst), Bytes: m.Bytes}
		return transferKind{bytes: m.Bytes, memset: true}, func() error { return w.Target.Stream.Fill(op) }
	}

	c := t.Copy
	buffers := w.Graph.Buffers()
	kind = transferKind{dst: buffers[c.Dst.Buffer].Space, src: buffers[c.Src.Buffer].Space, bytes: c.Bytes}
	op := cuda.Copy{Dst: w.Store.Address(c.Dst), Src: w.Store.Address(c.Src), Bytes: c.Bytes}
	return kind, func() error { return w.Target.Stream.Copy(op) }
}

// timeTransfer returns the time of one copy or memset, measured by issuing several back to back. A trace cannot give
// that time, because the timestamps around a transfer would add their own latency to the bound.
func timeTransfer(stream *cuda.Stream, issue func() error) (us float64, err error) {
	const tries, extraTransfers = 3, 4
	timeBatch := func(transfers int) float64 {
		shortest := math.Inf(1)
		for range tries {
			start := time.Now()
			for range transfers {
				err = cmp.Or(err, issue())
			}
			err = cmp.Or(err, stream.Synchronize())
			shortest = min(shortest, microseconds(time.Since(start)))
		}
		return shortest
	}

	// Subtracting a batch of one removes the fixed cost of starting and synchronising.
	us = max(0, timeBatch(1+extraTransfers)-timeBatch(1)) / extraTransfers
	return us, err
}
