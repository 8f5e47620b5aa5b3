package execute

import (
	"errors"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// A clock adds to a trace the tasks that cannot record their own spans: copies, memsets and untraced kernels.
//
// There are two. An eventClock works for any plan, but its events cost about 4 µs per task, which is longer than many
// kernels take. So a plan with untraced kernels gets a profilerClock if it can.
type clock interface {
	// timeTask returns the calls to make in place of a task's own.
	timeTask(task dag.TaskID, calls []call) []call
	// attach is called once the plan is bound. It may add calls to those of the host's threads.
	attach(threads [][]call)
	beforeRun() error
	// collect adds the spans of a finished run to the trace.
	collect() error
}

// newClock returns the clock for the plan, whose generated module and streams must exist.
func (l *loader) newClock(t backends.Target) clock {
	reader := newClockReader(l.scope, l.modules[0], l.streams[0].Stream)
	if needsProfiler(l.plan) && isProfilable(l.plan) {
		if profiler := l.scope.Profiler(t.Toolkit); profiler != nil && reader.isSeenBy(l.scope, profiler) {
			return newProfilerClock(l.scope, l.modules[0], reader, t.Trace, profiler)
		}
	}
	return newEventClock(l.scope, reader, t.Trace)
}

func needsProfiler(p *plan.Plan) bool {
	return anyOp(p.Ops, func(op plan.Op) bool { return op.Launch != nil && op.Launch.Untraced })
}

// isProfilable reports whether every run of a plan has the same activities. CUPTI does not report the work that the
// device launches.
func isProfilable(p *plan.Plan) bool {
	varies := func(op plan.Op) bool { return op.Loop != nil || (op.Launch != nil && op.Launch.Sized != nil) }
	return p.Pool == 0 && len(p.DeviceGraphs) == 0 && !anyOp(p.Ops, varies)
}

// anyOp reports whether f holds for one of the ops, or for a node of one of their CUDA graphs.
func anyOp(ops []plan.Op, f func(plan.Op) bool) bool {
	return slices.ContainsFunc(ops, func(op plan.Op) bool { return f(op) || anyOp(op.Graph, f) })
}

// A clockReader reads the clock that kernels use for their spans, so that other times can be related to it.
type clockReader struct {
	stream *cuda.Stream
	// launch writes the time to reading[0].
	launch  cuda.Launch
	reading []uint64
}

func newClockReader(s *cuda.Scope, generated *cuda.Module, stream *cuda.Stream) clockReader {
	word := s.Pinned(8)
	kernel := generated.Kernel(plan.ClockKernel, 0)
	return clockReader{
		stream:  stream,
		launch:  cuda.Launch{Kernel: kernel, Blocks: 1, Threads: 1, Args: cuda.Args{uint64(cuda.Address(word))}},
		reading: dag.View[uint64](word),
	}
}

// isSeenBy reports whether a profiler gives the reader's kernel a time. CUPTI may attach to a GPU that it cannot trace.
func (r *clockReader) isSeenBy(s *cuda.Scope, p *cuda.Profiler) bool {
	if s.Err() != nil {
		return false
	}
	s.Fail(r.stream.Launch(&r.launch))
	activities, err := p.Take()
	if !errors.Is(err, errors.ErrUnsupported) {
		s.Fail(err)
	}
	return slices.ContainsFunc(activities, isTimed)
}

// wholeSpan returns the span of a task whose blocks, if it has any, are not known.
func wholeSpan(task dag.TaskID, start, end uint64) backends.Span {
	return backends.Span{Arrive: start, Start: start, End: max(start, end), Task: task, Blocks: 1}
}
