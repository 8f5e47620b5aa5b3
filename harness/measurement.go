package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/internal/verify"
	"github.com/dagbench/dagbench/internal/stage"
)

// A measurement is one call of Measure.
type measurement struct {
	*Case
	Options
	ctx     context.Context
	trials  []*trial
	saved   bool
	saveErr error
}

func (m *measurement) report(activity string) {
	if m.Progress != nil {
		m.Progress(activity)
	}
}

// run keeps host and GPU backends apart, so that busy processors never disturb a GPU's samples.
func (m *measurement) run() {
	for _, onGPU := range []bool{true, false} {
		group := slices.DeleteFunc(slices.Clone(m.trials), func(t *trial) bool { return t.onGPU != onGPU })
		if len(group) == 0 {
			continue
		}
		m.report(stage.Reference)
		err := m.expected.CheckRoom(onGPU)
		switch device := m.harness.Device; {
		case err != nil:
		case !onGPU:
			var w *verify.Workspace
			if w, err = m.expected.OnHost(); err == nil {
				m.measure(w, group)
			}
		case device == nil:
			err = fmt.Errorf("%w: no GPU is open", cuda.ErrUnavailable)
		default:
			err = device.Do(func() error { return m.measureOnGPU(group) })
		}
		for _, t := range group {
			t.fail(err)
		}
	}
}

func (m *measurement) measureOnGPU(trials []*trial) (err error) {
	scope := m.harness.Device.NewScope()
	defer func() { err = cmp.Or(err, scope.Close()) }()
	w, err := m.expected.OnDevice(scope, m.harness.Toolkit, m.harness.Serial)
	if err == nil && m.Cold {
		// The L2 cache is not strictly least-recently-used, so a fill of its own size would leave some behind.
		bytes := 2 * m.harness.Device.L2Bytes
		w.Flush = cuda.Fill{Dst: scope.Alloc(bytes), Bytes: bytes}
	}
	if err = cmp.Or(err, scope.Err()); err != nil {
		return err
	}
	m.measure(w, trials)
	if !m.SkipBound && !m.Once && slices.ContainsFunc(trials, (*trial).alive) {
		m.addBound(w, trials)
	}
	return nil
}

func (m *measurement) addBound(w *verify.Workspace, trials []*trial) {
	err := m.ctx.Err()
	if m.alone == nil && err == nil {
		m.report(stage.Bound)
		m.alone, err = timeAlone(w, m.harness.Serial)
	}
	for _, t := range trials {
		if err != nil {
			t.warn("no lower bound: " + err.Error())
		} else {
			t.timing.Bound, t.row.TaskTime = m.alone.Bound, m.alone.Mean
		}
	}
}

func (m *measurement) measure(w *verify.Workspace, trials []*trial) {
	for _, t := range trials {
		m.report("preparing " + t.Name)
		t.fail(m.ctx.Err())
		if t.alive() {
			t.fail(t.prepare(w))
		}
		if t.alive() {
			m.report("running " + t.Name)
			t.fail(t.firstRun(w, m.Once))
		}
		if t.alive() && m.Save != nil && !m.saved {
			m.saved = true
			m.saveErr = w.EachOutput(func(id dag.BufferID, data []byte) error { return m.Save(&w.Graph.Buffers()[id], slices.Clone(data)) })
		}
		if t.timing.Cold = m.Cold && t.onGPU; t.timing.Cold {
			t.row.Notes = append(t.row.Notes, "the GPU's L2 cache was flushed before each run")
		}
	}
	if !m.Once {
		m.sample(w, trials)
	}
	for _, t := range trials {
		t.fail(t.stop())
	}
	for _, t := range trials {
		if t.alive() && !m.SkipTrace && !m.Once && m.ctx.Err() == nil {
			m.report("tracing " + t.Name)
			t.fail(t.trace(w, m.Timeline))
		}
	}
}
