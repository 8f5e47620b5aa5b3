package harness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/internal/hostmem"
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
		err := hostmem.Check(m.key.hostBytes(onGPU))
		switch device := m.harness.Device; {
		case err != nil:
		case !onGPU:
			err = m.measureOnHost(group)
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

func (m *measurement) measureOnHost(trials []*trial) error {
	// If there can be no reference, each backend gets to say that it cannot run the graph.
	if m.key.solvableOnHost() {
		if err := m.key.solveOnHost(); err != nil {
			return fmt.Errorf("%s: %w", stage.Reference, err)
		}
	}
	m.measure(newHostBed(m.key), trials)
	return nil
}

func (m *measurement) measureOnGPU(trials []*trial) (err error) {
	scope := m.harness.Device.NewScope()
	defer func() { err = cmp.Or(err, scope.Close()) }()
	bed, err := newDeviceBed(scope, m.harness.Toolkit, m.key, m.harness.Serial)
	if err == nil && m.Cold {
		err = bed.chill()
	}
	if err != nil {
		return err
	}
	m.measure(bed, trials)
	if m.SkipBound || m.Once || !slices.ContainsFunc(trials, (*trial).alive) {
		return nil
	}
	m.addBound(bed, trials)
	return nil
}

func (m *measurement) addBound(bed *deviceBed, trials []*trial) {
	err := m.ctx.Err()
	if m.alone == nil && err == nil {
		m.report(stage.Bound)
		// A bound must hold for the warmest caches.
		bed.flush = cuda.Fill{}
		m.alone, err = timeAlone(bed, m.harness.Serial)
	}
	for _, t := range trials {
		if err != nil {
			t.warn("no lower bound: " + err.Error())
		} else {
			t.timing.Bound, t.row.TaskTime = m.alone.bound, m.alone.mean
		}
	}
}

func (m *measurement) measure(b bed, trials []*trial) {
	for _, t := range trials {
		m.report("preparing " + t.Name)
		t.fail(m.ctx.Err())
		if t.alive() {
			t.fail(t.prepare(b))
		}
		if t.alive() {
			m.report("running " + t.Name)
			t.fail(t.firstRun(b, m.Once))
		}
		if t.alive() && m.Save != nil && !m.saved {
			m.saved, m.saveErr = true, m.save(b)
		}
		if t.timing.Cold = m.Cold && t.onGPU; t.timing.Cold {
			t.row.Notes = append(t.row.Notes, "the GPU's L2 cache was flushed before each run")
		}
	}
	if !m.Once {
		m.sample(b, trials)
	}
	for _, t := range trials {
		t.fail(t.stop())
	}
	for _, t := range trials {
		if t.alive() && !m.SkipTrace && !m.Once && m.ctx.Err() == nil {
			m.report("tracing " + t.Name)
			t.fail(t.trace(b, m.Timeline))
		}
	}
}

func (m *measurement) save(b bed) error {
	for _, id := range m.key.outputs() {
		data, err := b.store().Read(id)
		if err == nil {
			err = m.Save(&m.Graph().Buffers()[id], data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
