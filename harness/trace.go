package harness

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
)

const mostSpans = 1 << 25

var errTraceTooLong = fmt.Errorf("not traced: the run has more than %d blocks", mostSpans)

// A recorder collects the spans of traced runs, on a device or on the host.
type recorder struct {
	trace backends.Trace
	scope *cuda.Scope // nil on the host
	log   backends.TraceLog
}

func newRecorder(device *cuda.Device, tasks int) *recorder {
	r := &recorder{}
	if device != nil {
		r.scope = device.NewScope()
		r.trace.Log = r.scope.Alloc(cuda.SizeOf[backends.TraceLog]())
		r.grow(3*tasks + 1<<16)
	}
	return r
}

func (r *recorder) grow(spans int) {
	r.log = backends.TraceLog{Spans: r.scope.Alloc(spans * cuda.SizeOf[backends.Span]()), Capacity: uint32(spans)}
}

// record runs x and returns its spans. Only the device knows how many there
// will be, so a run that overflows the log is repeated with a larger one.
func (r *recorder) record(b bed, x backends.Executable) ([]backends.Span, error) {
	if r.scope == nil {
		_, _, err := runChecked(b, x)
		return r.trace.Take(), err
	}
	for {
		log := []backends.TraceLog{r.log}
		if r.scope.Write(r.trace.Log, cuda.Bytes(log)); r.scope.Err() != nil {
			return nil, r.scope.Err()
		}
		if _, _, err := runChecked(b, x); err != nil {
			return nil, err
		}
		if err := r.scope.Device().Read(cuda.Bytes(log), r.trace.Log); err != nil {
			return nil, err
		}
		count, transfers := int(log[0].Count), r.trace.Take()
		if count <= int(r.log.Capacity) {
			spans := make([]backends.Span, count)
			err := r.scope.Device().Read(cuda.Bytes(spans), r.log.Spans)
			return append(spans, transfers...), err
		}
		if count > mostSpans {
			return nil, errTraceTooLong
		}
		r.grow(count + count/4)
	}
}

// traceRuns makes that many traced runs, checks each, and returns the one of median length.
func traceRuns(b bed, backend backends.Backend, runs int) (_ *timeline, err error) {
	g, target := b.key().graph, b.target()
	r := newRecorder(target.Device, g.Len())
	if r.scope != nil {
		defer func() { err = cmp.Or(err, r.scope.Close()) }()
		if err := r.scope.Err(); err != nil {
			return nil, err
		}
	}
	target.Trace = &r.trace
	x, err := backend.Prepare(g, target)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, x.Close()) }()

	var timelines []*timeline
	for range runs {
		spans, err := r.record(b, x)
		if err != nil {
			return nil, err
		}
		t, err := newTimeline(g, spans)
		if err != nil {
			return nil, err
		}
		timelines = append(timelines, t)
	}
	slices.SortFunc(timelines, func(a, b *timeline) int { return cmp.Compare(a.whole.length(), b.whole.length()) })
	return timelines[(runs-1)/2], nil
}
