package build

import (
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

var taskEntry = codegen.Entry{Header: "grid.cuh", Function: "run_task", Parameters: "const Task* task, u64 overlapped"}

// TaskOps returns an op for each task, by TaskID. A kernel gets its largest grid.
func (b *Builder) TaskOps() []plan.Op {
	records, ops := b.AddAllTasks(), make([]plan.Op, b.Graph.Len())
	for id := range dag.TaskID(len(ops)) {
		t := b.Graph.Task(id)
		if ops[id] = b.Whole(id); t.Kind() != dag.BodyTask {
			continue
		}
		launch := &plan.Launch{
			Kernel: b.OneOf(taskEntry, id), Blocks: b.Blocks(id), Threads: t.Threads, Shared: t.Shared,
			Args: []plan.Arg{{Pointer: records.Add(int(id) * TaskBytes)}, {}},
		}
		ops[id].Launch = b.FromHost(launch, estimate.Duration(b.Graph, id))
	}
	return ops
}

// Whole returns the op with which the host issues a copy, a memset or a kernel task.
// That of a task with a body still lacks its launch.
func (b *Builder) Whole(id dag.TaskID) plan.Op {
	op, t := plan.Op{Task: id, Tasks: 1}, b.Graph.Task(id)
	if c := t.Copy; c != nil {
		op.Copy = &plan.Copy{Dst: plan.InBuffer(c.Dst), Src: plan.InBuffer(c.Src), Bytes: c.Bytes}
	} else if m := t.Memset; m != nil {
		op.Memset = &plan.Memset{Dst: plan.InBuffer(m.Dst), Bytes: m.Bytes, Value: m.Value}
	} else if t.Launch != nil {
		op.Launch = b.KernelLaunch(id)
	}
	return op
}

// OnStreams makes the plan's run from the op of each task that streams has placed.
func (b *Builder) OnStreams(streams streamplan.Placement, ops []plan.Op) {
	b.Plan.Streams, b.Plan.Ops = streams.Streams, make([]plan.Op, len(ops))
	place := make([]int, len(ops))
	for i, step := range streams.Steps {
		op := ops[step.Task]
		for _, id := range step.Waits {
			op.After = append(op.After, place[id])
		}
		op.Stream, place[step.Task] = step.Stream, i
		b.Plan.Ops[i] = op
	}
}

// ByHost reports whether only the host can issue a task: a copy to or from itself, or a kernel launched whole.
func (b *Builder) ByHost(id dag.TaskID) bool {
	if l := b.Graph.Task(id).Launch; l != nil {
		return !b.child(l)
	}
	return segment.IsCopy(b.Graph, id)
}

// Segments cuts the graph at the host's tasks.
func (b *Builder) Segments() segment.Partition { return segment.Cut(b.Graph, b.ByHost) }

// InSegments makes the plan's run from the launch of each segment that the host does not
// issue itself. The segments run one at a time, and the host's tasks overlap them.
func (b *Builder) InSegments(segments segment.Partition, launches []plan.Launch) error {
	outline, err := segments.Outline(b.Graph, b.ByHost)
	if err != nil {
		return err
	}
	ops := make([]plan.Op, len(launches))
	for part, tasks := range segments.Parts {
		if ops[part] = (plan.Op{Launch: &launches[part], Task: tasks[0], Tasks: len(tasks)}); b.ByHost(tasks[0]) {
			ops[part] = b.Whole(tasks[0])
		}
	}
	b.OnStreams(streamplan.Coarse(outline, b.Costs), ops)
	return nil
}
