package backends

import (
	"slices"
	"sync"
	"time"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/data/arith"
)

// NoTask marks a span in which a block was resident but ran no task.
const NoTask dag.TaskID = -1

// TransferSkew is the maximum error of a span that is timed by events or a profiler, relative to the spans that kernels
// write. It is usually a few microseconds. Events only ever make a span early.
const TransferSkew = 25 * time.Microsecond

// A Span records when and where one block of a task, or one copy, ran. Kernels write spans in this layout. Times are in
// nanoseconds, on one clock with any origin. A kernel task that cannot write spans gets a single span with no warps,
// as a copy does.
type Span struct {
	// Arrive is when the block became resident, or ended its previous span.
	Arrive uint64
	// Start and End enclose the work on the task.
	Start, End uint64
	Task       dag.TaskID
	// Block is the index of the block among the task's Blocks, each of which must appear exactly once. Blocks is 0 in
	// additional spans, such as those of spawned tasks and of a nested task's child kernels.
	Block, Blocks uint32
	SM            uint16
	// Warps is the number of warps that ran the task from Start. Resident is the number that occupied the SM from Arrive.
	Warps, Resident uint8
}

// TestSpan returns the span of a test of a loop's condition at the given time. A loop is tested before each iteration and
// after the last, so in the trace the spans of an iteration lie between two tests. The loop has completed the given number
// of iterations, and again says whether it runs another.
func TestSpan(loop dag.TaskID, iterations int, again bool, at uint64) Span {
	s := Span{Arrive: at, Start: at, End: at, Task: loop, Block: uint32(iterations)}
	if again {
		s.Blocks = 1
	}
	return s
}

// A TraceLog is the header, in device memory, of the array at Spans. A kernel takes an index by atomically adding one to
// Count, and writes its span there only if the index is below Capacity.
type TraceLog struct {
	Spans           cuda.Ptr
	Count, Capacity uint32
}

// A SpanSlot is a fixed place for the span of one block of a task, which saves the block the log's atomic. It starts as
// zeros, and the block adds to its Blocks. If the block runs twice, the fields after that are meaningless.
type SpanSlot struct {
	Span
	// Stride, unless it is 0, says that the same worker also ran every Stride-th block after this one, within the span.
	Stride uint32
	_      uint32
}

// AppendSlots appends the spans of the slots that were used, in the order of the slots, which it modifies. The blocks of
// a rotation get equal parts of its time.
func AppendSlots(spans []Span, slots []SpanSlot) []Span {
	spans = slices.Grow(spans, len(slots))
	for i, s := range slots {
		if s.End == 0 {
			continue
		}
		if stride := int(s.Stride); stride > 0 {
			// A block that ran twice has too many Blocks, which must not lead past the end.
			blocks := min(int(s.Blocks-s.Block), len(slots)-i)
			count := uint64(arith.CeilDiv(blocks, stride))
			part := s.Span
			for n := range count {
				part.End = s.Start + (s.End-s.Start)*(n+1)/count
				slots[i+int(n)*stride] = SpanSlot{Span: part}
				part.Block += s.Stride
				part.Arrive = part.End
				part.Start = part.End
			}
		}
		spans = append(spans, slots[i].Span)
	}
	return spans
}

// A Trace collects the spans of one run.
type Trace struct {
	// Log is the address of a TraceLog, for a GPU backend.
	Log cuda.Ptr
	// A GPU backend's Prepare may set Slots to the address of an array of SlotCount SpanSlots. The caller zeroes them before
	// each run.
	Slots     cuda.Ptr
	SlotCount int

	mu    sync.Mutex
	spans []Span
}

// Add records a span from the host, as a GPU backend does for copies and memsets. It is safe for concurrent use.
func (t *Trace) Add(s Span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spans = append(t.spans, s)
}

// Take returns the spans given to Add, and removes them from the trace.
func (t *Trace) Take() []Span {
	t.mu.Lock()
	defer t.mu.Unlock()
	spans := t.spans
	t.spans = nil
	return spans
}
