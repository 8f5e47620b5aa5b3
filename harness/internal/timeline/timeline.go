// Package timeline checks the trace of a run, and computes figures from it: occupancy, the critical path, the tasks'
// costs and a lower bound. A trace is a list of backends.Span, one for each block that ran. Start reading at New.
package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/dag"
)

const nsPerUS = 1000

// A period is an interval on a trace's clock, in nanoseconds.
type period struct{ start, end uint64 }

// emptyPeriod has no length, and joining it to a period leaves that period unchanged.
var emptyPeriod = period{start: math.MaxUint64}

// join returns the shortest period that covers p and q.
func (p period) join(q period) period { return period{min(p.start, q.start), max(p.end, q.end)} }

// length is zero if the period ends before it starts.
func (p period) length() uint64 { return max(p.end, p.start) - p.start }

func (p period) microseconds() float64 { return float64(p.length()) / nsPerUS }

// A Timeline is a trace that has been checked: every task ran after its predecessors, and exactly once, or once per
// iteration in a loop.
type Timeline struct {
	// original is the graph that was run, and graph is the same with its loops unrolled. Task IDs are those of graph,
	// unless a comment says otherwise.
	original, graph *dag.Graph
	// origins maps the tasks of graph to those of original. It is nil if there are no loops.
	origins []origin

	// spans is sorted by task, and then by block. byTask slices it by task.
	spans  []backends.Span
	byTask [][]backends.Span
	// periods covers each task's spans, and whole covers the run.
	periods []period
	whole   period
	// done is the time by which each task and all its predecessors had ended. Unlike periods, it carries dependencies
	// through a device-sized task that had no blocks.
	done []uint64
}

// New checks that the spans are a valid run of g, and returns their timeline. It keeps and modifies the spans.
func New(g *dag.Graph, spans []backends.Span) (_ *Timeline, err error) {
	for _, s := range spans {
		if s.Task < backends.NoTask || int(s.Task) >= g.Len() {
			return nil, fmt.Errorf("the trace names task %d, which does not exist", s.Task)
		}
	}

	t := &Timeline{original: g, graph: g, spans: spans, whole: emptyPeriod}
	if g.HasLoops() {
		t.graph, t.origins, err = unroll(g, spans)
		if err != nil {
			return nil, err
		}
	}
	t.indexSpans()

	for id := range dag.TaskID(t.graph.Len()) {
		if err := t.checkRanOnce(id); err != nil {
			return nil, err
		}
	}
	return t, t.checkOrder()
}

// indexSpans sorts the spans, and sets byTask, periods and whole.
func (t *Timeline) indexSpans() {
	// A task's numbered blocks sort before its extra spans, which have Blocks == 0.
	extra := func(s *backends.Span) uint32 { return 1 - min(s.Blocks, 1) }
	slices.SortFunc(t.spans, func(a, b backends.Span) int {
		if a.Task != b.Task {
			return cmp.Compare(a.Task, b.Task)
		}
		return cmp.Or(cmp.Compare(extra(&a), extra(&b)), cmp.Compare(a.Block, b.Block))
	})

	t.byTask = make([][]backends.Span, t.graph.Len())
	t.periods = slices.Repeat([]period{emptyPeriod}, t.graph.Len())
	for i, s := range t.spans {
		t.whole = t.whole.join(period{s.Arrive, s.End})
		if s.Task == backends.NoTask {
			continue
		}
		first := i - len(t.byTask[s.Task])
		t.byTask[s.Task] = t.spans[first : i+1]
		t.periods[s.Task] = t.periods[s.Task].join(period{s.Start, s.End})
	}
}

// Length returns the nanoseconds from the first timestamp to the last.
func (t *Timeline) Length() uint64 { return t.whole.length() }

// isTransfer reports whether a task is a copy or a memset.
func (t *Timeline) isTransfer(id dag.TaskID) bool {
	kind := t.graph.Task(id).Kind()
	return kind == dag.CopyTask || kind == dag.MemsetTask
}

// isOpaque reports whether a kernel task was timed as a whole, so that nothing is known about its blocks.
func (t *Timeline) isOpaque(id dag.TaskID) bool {
	spans := t.byTask[id]
	return t.graph.Task(id).Kind() == dag.KernelTask && len(spans) == 1 && spans[0].Blocks == 1 && spans[0].Warps == 0
}

// OpaqueTasks returns the number of kernel tasks that were timed as a whole.
func (t *Timeline) OpaqueTasks() (count int) {
	for id := range dag.TaskID(t.graph.Len()) {
		if t.isOpaque(id) {
			count++
		}
	}
	return count
}

// checkRanOnce returns an error unless each of a task's blocks has exactly one span.
func (t *Timeline) checkRanOnce(id dag.TaskID) error {
	task := t.graph.Task(id)
	spans := t.byTask[id]
	if len(spans) == 0 {
		if task.Size != nil {
			return nil
		}
		return t.errorf(id, "it never ran")
	}

	// The graph fixes the number of blocks, except that the backend chooses it for a nested task or a task timed as a
	// whole, and the device chooses it for a device-sized task.
	want := max(spans[0].Blocks, 1)
	if !t.isTransfer(id) && !t.isOpaque(id) && task.Nested == nil && task.Size == nil {
		want = uint32(task.Blocks)
	}

	seen := uint32(0)
	for _, s := range spans {
		if s.Blocks == 0 || s.Block > seen {
			break
		}
		// A block that has a slot adds to its Blocks each time that it runs.
		if s.Block < seen || s.Blocks > want {
			return t.errorf(id, "block %d ran more than once", s.Block)
		}
		seen++
		if seen > want {
			return t.errorf(id, "it ran more than its %d blocks", want)
		}
	}
	if seen < want {
		return t.errorf(id, "block %d of %d never ran", seen, want)
	}
	return nil
}

// checkOrder returns an error if a task started before one of its predecessors had ended. It also sets t.done.
func (t *Timeline) checkOrder() error {
	g := t.graph
	localPred := map[dag.TaskID]dag.TaskID{}
	for _, e := range g.LocalEdges() {
		localPred[e.To] = e.From
	}

	// Other clocks agree with the blocks' timestamps only to within the skew. Events are never late, but a run with opaque
	// tasks may have been timed by a profiler, which can be.
	const skew = uint64(backends.TransferSkew)
	mayBeLate := t.OpaqueTasks() > 0
	// blocksDone is like t.done, but counts only the blocks' own timestamps.
	blocksDone := make([]uint64, g.Len())
	t.done = make([]uint64, g.Len())
	for _, id := range g.Order() {
		start := t.periods[id].start
		t.done[id] = t.periods[id].end
		onOtherClock := t.isTransfer(id) || t.isOpaque(id)
		if !onOtherClock {
			blocksDone[id] = t.done[id]
		}

		for _, pred := range g.Preds(id) {
			early := start < t.done[pred]
			if onOtherClock || (mayBeLate && start >= blocksDone[pred]) {
				early = early && t.done[pred]-start > skew
			}
			if from, ok := localPred[id]; ok && from == pred {
				// Across a thread-local edge, a block waits only for the predecessor's block of the same index.
				early = slices.ContainsFunc(t.byTask[id], func(s backends.Span) bool {
					return s.Start < t.byTask[pred][s.Block].End
				})
			}
			if early {
				return t.errorf(id, "it started before its predecessor %q had ended", t.name(pred))
			}
			t.done[id] = max(t.done[id], t.done[pred])
			blocksDone[id] = max(blocksDone[id], blocksDone[pred])
		}
	}
	return nil
}
