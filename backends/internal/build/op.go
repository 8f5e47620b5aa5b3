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
		if ops[id] = b.Transfer(id); t.Kind() != dag.BodyTask {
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

// Transfer returns the op of a copy or memset. That of any other task still lacks its launch.
func (b *Builder) Transfer(id dag.TaskID) plan.Op {
	op, t := plan.Op{Task: id, Tasks: 1}, b.Graph.Task(id)
	if c := t.Copy; c != nil {
		op.Copy = &plan.Copy{Dst: plan.InBuffer(c.Dst), Src: plan.InBuffer(c.Src), Bytes: c.Bytes}
	} else if m := t.Memset; m != nil {
		op.Memset = &plan.Memset{Dst: plan.InBuffer(m.Dst), Bytes: m.Bytes, Value: m.Value}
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

// InSegments makes the plan's run from the launch of each segment that is no
// copy. The segments run one at a time, and copies overlap them.
func (b *Builder) InSegments(segments segment.Partition, launches []plan.Launch) error {
	outline, err := segments.Outline(b.Graph)
	if err != nil {
		return err
	}
	ops := make([]plan.Op, len(launches))
	for part, tasks := range segments.Parts {
		if ops[part] = b.Transfer(tasks[0]); !segment.IsCopy(b.Graph, tasks[0]) {
			ops[part].Launch, ops[part].Tasks = &launches[part], len(tasks)
		}
	}
	b.OnStreams(streamplan.Coarse(outline, b.Costs), ops)
	return nil
}
