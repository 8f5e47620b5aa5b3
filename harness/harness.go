// Package harness verifies, times and traces graphs on backends.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/result"
)

// A Harness measures on one device, or on the host alone if Device is nil.
type Harness struct {
	Device  *cuda.Device
	Toolkit *cuda.Toolkit
	// Serial runs one task at a time on the GPU. It times tasks alone for the
	// lower bound, and is the reference for bodies without a Go twin.
	Serial backends.Backend
}

// An Entry is a backend with the name that its row gets.
type Entry struct {
	Name    string
	Backend backends.Backend
}

// Options say how much to measure. The zero value is the default.
type Options struct {
	// Seed chooses the inputs.
	Seed uint64
	// Samples fixes the number of timed runs. If it is zero, sampling goes on until
	// the interval is tight or the row has used its Budget (by default a second).
	Samples int
	Budget  time.Duration
	// SkipTrace leaves out the traced run, and SkipBound the lower bound.
	SkipTrace, SkipBound bool
	// Progress, if set, is told what is being done.
	Progress func(activity string)
	// Save, if set, is given the output buffers of the first backend to verify.
	Save func(buffer *dag.Buffer, data []byte) error
}

// Measure runs g on each backend and returns a row for each, in order. The
// backends' samples are interleaved, and the output of every run is checked.
// The error is that of the context or of Save; all else fails only a row.
func (h *Harness) Measure(ctx context.Context, workload string, g *dag.Graph, entries []Entry, o Options) ([]result.Row, error) {
	m := &measurement{Harness: h, Options: o, ctx: ctx, graph: g}
	m.Budget = cmp.Or(m.Budget, time.Second)
	trials := make([]*trial, len(entries))
	for i, e := range entries {
		trials[i] = &trial{Entry: e, row: result.Row{Workload: workload, Backend: e.Name, Device: "cpu", Tasks: g.Len(), Notes: g.Notes()}}
		if _, trials[i].onGPU = e.Backend.(backends.GPU); trials[i].onGPU && h.Device != nil {
			trials[i].row.Device = h.Device.Name
		}
	}
	m.run(trials)
	if err := cmp.Or(ctx.Err(), m.saveErr); err != nil {
		return nil, err
	}
	rows := make([]result.Row, len(trials))
	for i, t := range trials {
		rows[i] = t.finalRow()
	}
	return rows, nil
}

// A measurement is one call of Measure.
type measurement struct {
	*Harness
	Options
	ctx     context.Context
	graph   *dag.Graph
	saved   bool
	saveErr error
}

func (m *measurement) report(format string, args ...any) {
	if m.Progress != nil {
		m.Progress(fmt.Sprintf(format, args...))
	}
}

// run keeps host and GPU backends apart, so that busy processors never disturb a GPU's samples.
func (m *measurement) run(trials []*trial) {
	key := &answerKey{graph: m.graph, seed: m.Seed}
	for _, onGPU := range []bool{true, false} {
		group := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t.onGPU != onGPU })
		if len(group) == 0 {
			continue
		}
		var err error
		switch {
		case !onGPU:
			m.measure(newHostBed(key), group)
		case m.Device == nil:
			err = fmt.Errorf("%w: no GPU is open", cuda.ErrUnavailable)
		default:
			err = m.Device.Do(func() error { return m.measureOnGPU(key, group) })
		}
		for _, t := range group {
			t.fail(err)
		}
	}
}

func (m *measurement) measureOnGPU(key *answerKey, trials []*trial) (err error) {
	scope := m.Device.NewScope()
	defer func() { err = cmp.Or(err, scope.Close()) }()
	m.report("computing the reference")
	bed, err := newDeviceBed(scope, m.Toolkit, key, m.Serial)
	if err != nil {
		return err
	}
	m.measure(bed, trials)
	if m.SkipBound || !slices.ContainsFunc(trials, (*trial).alive) || m.ctx.Err() != nil {
		return nil
	}
	m.report("timing tasks alone")
	bound, boundErr := lowerBound(bed, m.Serial)
	for _, t := range trials {
		if t.timing.Bound = bound; boundErr != nil {
			t.row.Warnings = append(t.row.Warnings, "no lower bound: "+boundErr.Error())
		}
	}
	return nil
}

func (m *measurement) measure(b bed, trials []*trial) {
	for _, t := range trials {
		m.report("preparing %s", t.Name)
		t.fail(m.ctx.Err())
		if t.alive() {
			t.fail(t.prepare(b))
		}
		if t.alive() {
			m.report("running %s", t.Name)
			t.fail(t.firstRun(b))
		}
		if t.alive() && m.Save != nil && !m.saved {
			m.saved, m.saveErr = true, m.save(b)
		}
	}
	m.sample(b, trials)
	for _, t := range trials {
		t.fail(t.stop())
	}
	for _, t := range trials {
		if t.alive() && !m.SkipTrace && m.ctx.Err() == nil {
			m.report("tracing %s", t.Name)
			t.fail(t.trace(b))
		}
	}
}

func (m *measurement) save(b bed) error {
	for id := range dag.BufferID(len(m.graph.Buffers())) {
		if buffer := &m.graph.Buffers()[id]; buffer.Output {
			data, err := b.store().Read(id)
			if err == nil {
				err = m.Save(buffer, data)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func statusOf(err error) result.Status {
	if errors.Is(err, errors.ErrUnsupported) {
		return result.Unsupported
	}
	return result.Failed
}
