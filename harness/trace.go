package harness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/harness/internal/timeline"
	"github.com/dagbench/dagbench/harness/internal/verify"
	"github.com/dagbench/dagbench/internal/plan/costs"
)

// maxSpans limits the size of the trace log on the device.
const maxSpans = 1 << 25

// trace makes a traced run of a participant, which checks the order of its tasks, and adds the figures to its row.
func (m *measurement) trace(w *verify.Workspace, p *participant) error {
	// Short runs are noisy and cheap, so several are traced and the median one is used.
	const shortRunUS, repeats = 20_000, 5
	runs := 1
	if p.onGPU && len(p.timing.Samples) >= repeats && p.timing.Samples[0] < shortRunUS {
		runs = repeats
	}
	timelines, err := traceRuns(w, m.plannerGraph, p.Backend, runs)
	if errors.Is(err, errors.ErrUnsupported) {
		p.warn("not traced: " + err.Error())
		return nil
	}
	if err != nil {
		return fmt.Errorf("traced run: %w", err)
	}

	median := timelines[(runs-1)/2]
	p.tracedTimes = median.Totals()
	if p.onGPU {
		m.addDeviceFigures(p, median, w.Target.Device)
	} else {
		p.row.TaskTime = median.WorkPerTask()
		if m.Timeline {
			p.timing.Traced = median.Summary(median.TreatHostAsDevice())
		}
	}
	if m.Timeline {
		p.timing.Timeline = median.Detail()
	}
	return nil
}

// addDeviceFigures adds the figures of a traced run on the GPU to p's row, and its tasks' times to the lower bound's.
func (m *measurement) addDeviceFigures(p *participant, t *timeline.Timeline, device *cuda.Device) {
	if !m.SkipBound {
		m.minTimes.Add(t, p.minLatency)
	}

	deviceCosts, _ := costs.Load(device)
	p.warn(t.ResolutionWarnings(deviceCosts.TimerStep)...)
	p.timing.Traced = t.Summary(device.Properties)
	p.note(tracingNotes(p.timing.DeviceTime, p.median())...)
	if !p.timing.HasOccupancy() {
		p.note("some kernels cannot store timestamps, such as those without PTX; they are timed as a whole, which gives no achieved or useful occupancy")
	}
}

// tracingNotes returns a note if the traced run, which lasted deviceTime, was much longer than the median latency.
// A shorter one proves nothing, since a latency also includes the first launch and the host's last wait.
func tracingNotes(deviceTime, median float64) []string {
	const maxRatio = 1.15
	ratio := deviceTime / median
	if ratio <= maxRatio {
		return nil
	}
	return []string{fmt.Sprintf("timestamps make the traced run at least %.2f times as long as the median, "+
		"so its occupancy and timeline describe a slower run", ratio)}
}

// traceRuns prepares a traced build of g on a backend and runs it the given number of times. It checks each run's
// outputs and order, and returns the timelines, shortest first.
func traceRuns(w *verify.Workspace, g *dag.Graph, backend backends.Backend, runs int) (_ []*timeline.Timeline, err error) {
	c := &spanCollector{}
	target := w.Target
	if target.Device != nil {
		c.scope = target.Device.NewScope()
		defer func() { err = cmp.Or(err, c.scope.Close()) }()

		// This is only a first guess at the number of spans. The log grows if it overflows.
		const spansPerTask, spareSpans = 3, 1 << 16
		c.trace.Log = c.scope.Alloc(cuda.SizeOf[backends.TraceLog]())
		c.allocateLog(spansPerTask*g.Len() + spareSpans)
		if c.scope.Err() != nil {
			return nil, c.scope.Err()
		}
	}

	target.Trace = &c.trace
	x, err := backends.Prepare(backend, g, target)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, x.Close()) }()

	var timelines []*timeline.Timeline
	for range runs {
		spans, err := c.run(w, x)
		if err != nil {
			return nil, err
		}
		t, err := timeline.New(g, spans)
		if err != nil {
			return nil, err
		}
		timelines = append(timelines, t)
	}
	slices.SortFunc(timelines, func(a, b *timeline.Timeline) int { return cmp.Compare(a.Length(), b.Length()) })
	return timelines, nil
}

// A spanCollector collects the spans of traced runs, on a device or on the host.
type spanCollector struct {
	trace backends.Trace
	scope *cuda.Scope // nil on the host
	// emptyLog is the log's header as it is written to the device before each run.
	emptyLog backends.TraceLog
}

// allocateLog gives later runs a device log with space for that many spans.
func (c *spanCollector) allocateLog(capacity int) {
	spans := c.scope.Alloc(capacity * cuda.SizeOf[backends.Span]())
	c.emptyLog = backends.TraceLog{Spans: spans, Capacity: uint32(capacity)}
}

// run runs x and returns its spans. Only the device knows how many there will be, so a run that overflows the log is
// repeated with a larger one.
func (c *spanCollector) run(w *verify.Workspace, x backends.Executable) ([]backends.Span, error) {
	if c.scope == nil {
		_, _, err := runChecked(w, x)
		return c.trace.Take(), err
	}

	for {
		header := []backends.TraceLog{c.emptyLog}
		c.scope.Write(c.trace.Log, cuda.Bytes(header))
		slots := make([]backends.SpanSlot, c.trace.SlotCount)
		c.scope.Write(c.trace.Slots, cuda.Bytes(slots))
		if c.scope.Err() != nil {
			return nil, c.scope.Err()
		}
		if _, _, err := runChecked(w, x); err != nil {
			return nil, err
		}
		if err := c.scope.Device().Read(cuda.Bytes(header), c.trace.Log); err != nil {
			return nil, err
		}

		count := int(header[0].Count)
		timedByHost := c.trace.Take()
		if count <= int(c.emptyLog.Capacity) {
			spans := make([]backends.Span, count)
			device := c.scope.Device()
			err := cmp.Or(device.Read(cuda.Bytes(spans), c.emptyLog.Spans), device.Read(cuda.Bytes(slots), c.trace.Slots))
			return backends.AppendSlots(append(spans, timedByHost...), slots), err
		}
		if count > maxSpans {
			return nil, backends.Unsupportedf("the run has more than %d blocks", maxSpans)
		}
		c.allocateLog(count + count/4)
	}
}
