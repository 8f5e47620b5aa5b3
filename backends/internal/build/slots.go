package build

import (
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/ptx"
	"github.com/dagbench/dagbench/internal/plan"
)

// maxSlots limits the size of the table of slots. The blocks of further tasks use the trace's log.
const maxSlots = 1 << 23

// addSlots gives each block of a traced plan a slot for its span, if the block is known to run once. See trace.cuh.
func (b *Builder) addSlots() {
	if !b.Traced || b.options.forRuntime {
		return
	}
	b.slots = map[dag.TaskID]plan.Pointer{}
	table := plan.InTable(len(b.Plan.Tables))
	slotBytes := cuda.SizeOf[backends.SpanSlot]()
	count := 0
	logsBodies := false
	for id := range dag.TaskID(b.Graph.Len()) {
		if blocks := b.knownBlocks(id); blocks > 0 && count+blocks <= maxSlots {
			b.slots[id] = table.Add(count * slotBytes)
			count += blocks
		} else if b.Graph.Task(id).Kind() == dag.BodyTask {
			logsBodies = true
		}
	}
	if count > 0 {
		b.Plan.Slots = b.AddZeroed("slots", count*slotBytes)
	}
	b.Flag("kLogsTasks", logsBodies)
}

// knownBlocks returns the most blocks of a task that record a span in one run, or 0 if only the device knows that.
func (b *Builder) knownBlocks(id dag.TaskID) int {
	switch t := b.Graph.Task(id); {
	case b.Graph.LoopOf(id) != dag.NoLoop || b.untraced(id):
		return 0
	case t.Launch != nil:
		return plan.Dim3(largestGrid(t.Launch)).Count()
	case t.Body != nil && t.Nested == nil && t.Size == nil && t.Spawns == 0:
		return t.Blocks
	}
	return 0
}

// spansOf returns the argument that tells a traced kernel task where to record its spans.
func (b *Builder) spansOf(id dag.TaskID) plan.Pointer {
	if slots := b.slots[id]; slots != 0 {
		return slots.Add(ptx.SlotsTag)
	}
	return plan.Log
}
