// Package streams is the backend in which the host launches one kernel per task, on one stream or on several that
// events order. Package streamplan chooses the streams and events. Start reading at planner.Plan.
package streams

import (
	"cmp"
	"fmt"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/internal/text/textfile"
	"github.com/dagbench/dagbench/spec"
)

type planner struct {
	streams streamplan.Options
	nested  codegen.Form
	chunk   int  // the maximum bytes per piece of a copy, or 0 not to split copies
	rdc     bool // build relocatable device code
	pdl     build.Overlap
	ahead   build.Ahead
}

// nestedForms maps the values of the option nested to their forms.
var nestedForms = map[string]codegen.Form{"auto": codegen.Flat, "loop": codegen.Loop, "flat": codegen.Flat}

const (
	minChunkBytes = 4096
	// maxConnections is the largest value that CUDA accepts for CUDA_DEVICE_MAX_CONNECTIONS.
	maxConnections = 32
)

// New returns the backend that the options describe. The caller must check o.Err.
func New(o *spec.Options) backends.Backend {
	serial := o.Choice("mode", "several streams, or one", "parallel", "serial") == "serial"
	p := &planner{
		streams: streamplan.Options{
			Streams: o.Int("count", 0, 0, streamplan.MaxStreams,
				"maximum number of streams, not counting those for copies; 0 is as many as the host can keep busy, from 8 to 32"),
			Order: streamplan.Order(o.Choice("order", "order in which the host issues tasks",
				"critical", "depth", "breadth", "marked", "soonest")),
			Priority: o.Bool("priority", false,
				"use high-priority streams for what a marked task needs, or else for the critical path"),
			Threads: o.Int("threads", 0, 0, streamplan.MaxThreads,
				"host threads that submit tasks; 0 is as many as the graph names"),
		},
		nested: nestedForms[o.Choice("nested",
			"for a nested task, loop has one thread per item, and flat (or auto) flattens both loops",
			"auto", "loop", "flat")],
		chunk: o.Bytes("chunk", 0, 0, dag.MaxBufferBytes, "split copies into pieces of this size; 0 does not split them"),
		rdc:   o.Bool("rdc", false, "build relocatable code and link the device runtime"),
		pdl:   build.OverlapOption(o),
		ahead: build.AheadOption(o),
	}

	b := &execute.Backend{Planner: p, DeviceRuntime: p.rdc, DependentLaunch: p.pdl.Always()}
	connections := o.Int("connections", 0, 1, maxConnections,
		"hardware queues (CUDA_DEVICE_MAX_CONNECTIONS), set in a new process; if not given, the driver chooses")
	if connections > 0 {
		b.Settings = []string{fmt.Sprintf("CUDA_DEVICE_MAX_CONNECTIONS=%d", connections)}
	}

	if serial {
		if o.Has("count") || o.Has("priority") || o.Has("threads") {
			o.Rejectf("mode=serial has one stream, so it takes no count, priority or threads")
		}
		p.streams.Streams = 1
		p.streams.Threads = 1
	}
	if p.chunk > 0 && p.chunk < minChunkBytes {
		o.Rejectf("option chunk is %d; it must be 0 or at least %d", p.chunk, minChunkBytes)
	}
	return b
}

// Knobs implements tune.Tunable.
func (*planner) Knobs(traits tune.Traits) []tune.Knob {
	// A single stream saves only the cost of events. With many long tasks, concurrency is worth more than that.
	const (
		fewTasks  = 128
		shortTask = 15 // microseconds
	)
	return []tune.Knob{
		tune.Choice(traits.Tasks < fewTasks || traits.MeanCost < shortTask, tune.Mode, "serial"),
		tune.Choice(traits.Nested, "nested", "loop"),
		tune.Choice(traits.Repeats, "ahead", "0", "3", "15"),
		tune.Choice(traits.Width > 1 && traits.Tasks > 256, "threads", "4", "2"),
		tune.Below(2*traits.Width, "count", 4, 2, 8, 16, 32),
		tune.Choice(traits.Width > 1, "order", "soonest", "depth", "breadth"),
		tune.Switch(traits.Tasks > 1, "pdl"),
		tune.Switch(traits.Width > 1, "priority"),
		tune.Choice(traits.LargeCopies, "chunk", "1MiB", "4MiB"),
	}
}

// Plan makes one op per task, and puts the ops on streams.
func (p *planner) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	b, err := build.New("streams", g, facts, build.Options{Nested: p.nested, Ahead: p.ahead, StoreRecords: true})
	if err != nil {
		return nil, err
	}
	b.Plan.Code.DeviceRuntime = p.rdc
	b.AllowOverlap(p.pdl)

	ops := b.TaskOps()
	for id := range dag.TaskID(len(ops)) {
		if t := b.Graph.Task(id); t.Kind() == dag.CopyTask {
			if p.chunk > 0 && t.Varies() {
				return nil, backends.Unsupportedf("copy %q depends on a variable parameter, so it cannot be split into chunks", g.Name(id))
			}
			ops[id].Copy.Chunk = p.chunk
		} else if t.Size != nil && !b.HasVariableGrid(id) {
			// The host reads back the size of a device-sized task, as a hand-written program would.
			ops[id].Launch.Sized = new(b.Spread(id))
		}
	}

	if err := b.ScheduleOnStreams(b.Graph, p.streams, ops); err != nil {
		return nil, err
	}
	noteStreams(b, b.Plan.Ops, 0)
	return b.Finish("one kernel per task, on " + textfile.Count(len(b.Plan.Streams), "stream"))
}

// noteStreams records which stream runs each op's task. Among the ops of a loop, stream 0 stands for the stream of the
// loop's own op, which is loopStream.
func noteStreams(b *build.Builder, ops []plan.Op, loopStream int) {
	for _, op := range ops {
		stream := cmp.Or(op.Stream, loopStream)
		if op.Tasks > 0 {
			b.NoteGroup(plan.OneStream, stream, op.Task)
		}
		if op.Loop != nil {
			noteStreams(b, op.Loop.Ops, stream)
		}
	}
}
