package build

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// TaskEntry runs one task, whose record is its first parameter.
var TaskEntry = codegen.Entry{
	Header: "grid.cuh", Function: "run_task", Parameters: "const __grid_constant__ Task task, u64 gate", RecordBytes: TaskBytes,
}

// storedTaskEntry runs one task, given the address of its record.
var storedTaskEntry = codegen.Entry{
	Header: "grid.cuh", Function: "run_stored_task", Parameters: "const Task* task, u64 gate",
}

// TaskOps returns the TaskOp of each task, by TaskID.
func (b *Builder) TaskOps() []plan.Op {
	ops := make([]plan.Op, b.Graph.Len())
	for id := range dag.TaskID(len(ops)) {
		ops[id] = b.TaskOp(id)
	}
	return ops
}

// TaskOp returns the op that runs a task by itself, without its stream and dependencies. A device-sized task gets its
// largest grid. The op of a loop still lacks its Loop, which NewLoop makes.
func (b *Builder) TaskOp(id dag.TaskID) plan.Op {
	op := b.hostOp(id)
	t := b.Graph.Task(id)
	if t.Kind() != dag.BodyTask {
		return op
	}

	blocks := b.Blocks(id)
	launch := &plan.Launch{Generated: true, Grid: plan.Linear(blocks), Block: plan.Linear(t.Threads), Shared: t.Shared}
	gate := plan.Arg{Number: noOverlap}
	if f := b.variables.blocks[id]; f != nil {
		launch.Grid[0] = dag.Number(f).Int()
		launch.VariableGrid[0] = b.formulaID(f)
	}
	// A record that varies is passed by value, which needs no upload.
	switch {
	case b.options.StoreRecords && blocks <= b.Device.SMs && !b.varies(id):
		if b.storedRecords == 0 {
			b.storedRecords = b.addTasksExcept(b.varies)
		}
		launch.Kernel = b.OneOf(storedTaskEntry, id)
		launch.Args = []plan.Arg{{Pointer: b.storedRecords.Add(int(id) * TaskBytes)}, gate}
	case b.Lifted(id) != nil && len(t.Args) <= maxPassedArgs && len(b.Kernels) < codegen.KernelLimit:
		b.launchLifted(id, launch)
		launch.Args = append(launch.Args, gate)
	default:
		launch.Kernel = b.OneOf(TaskEntry, id)
		launch.Args = append(b.RecordAsArgs(id), gate)
	}
	op.Launch = b.HostLaunch(launch, estimate.Duration(b.Graph, id))
	if launch.VariableGrid[0] != 0 {
		b.noteBlocks(launch.Kernel, blocks)
	}

	if t.Spawns > 0 {
		return b.repeatGenerations(op)
	}
	return op
}

// hostOp returns the op with which the host issues a copy, a memset or a kernel task. For a task with a body, or a loop,
// the op names the task but has no work yet.
func (b *Builder) hostOp(id dag.TaskID) plan.Op {
	op := plan.Op{Task: id, Tasks: 1}
	switch t := b.Graph.Task(id); {
	case t.Copy != nil:
		op.Copy = b.planCopy(t.Copy)
	case t.Memset != nil:
		m := t.Memset
		op.Memset = &plan.Memset{
			Dst: plan.InBuffer(m.Dst), Bytes: m.Bytes, Value: m.Value, VariableDst: b.formulaID(m.Dst.VariableOffset),
		}
	case t.Launch != nil:
		op.Launch = b.KernelLaunch(id)
	case t.Body == nil && t.Loop == nil:
		panic(fmt.Sprint("build: no op for a task of kind ", t.Kind()))
	}
	return op
}

func (b *Builder) planCopy(c *dag.Copy) *plan.Copy {
	planned := &plan.Copy{Bytes: c.Bytes}
	if c.ToVariable {
		planned.Dst = b.locateVariable(c.Variable)
	} else {
		planned.Dst = plan.InBuffer(c.Dst)
		planned.VariableDst = b.formulaID(c.Dst.VariableOffset)
	}
	planned.VariableBytes = b.formulaID(c.VariableBytes)
	if c.Variable != nil && !c.ToVariable {
		planned.Src = b.locateVariable(c.Variable)
	} else {
		planned.Src = plan.InBuffer(c.Src)
		planned.VariableSrc = b.formulaID(c.Src.VariableOffset)
	}
	return planned
}

// IssuedByHost reports whether the host must issue a task itself. That holds for a copy to or from the host, for a
// kernel task that the device cannot launch, and for a loop that the host controls or that holds such a task.
func (b *Builder) IssuedByHost(id dag.TaskID) bool {
	switch t := b.Graph.Task(id); {
	case b.options.Whole[id] != nil:
		return true
	case t.Kind() == dag.LoopTask:
		return b.loops.issuedByHost[id]
	case t.Kind() == dag.KernelTask && b.options.Repeater == RepeatByDeviceGraphs:
		// A CUDA graph that a kernel launches can hold neither a kernel that launches kernels, nor one that the host
		// has to time.
		return b.LaunchesKernels(id) || b.untraced(id)
	case t.Kind() == dag.KernelTask:
		return !b.isChild(t.Launch)
	}
	return segment.IsHostCopy(b.Graph, id)
}

// Segments cuts the graph into segments at the tasks that are IssuedByHost. It cuts each segment into parts at the
// tasks that the device repeats as a step: loops and, with device graphs, tasks that spawn.
func (b *Builder) Segments() segment.Segments {
	return segment.Cut(b.Graph, b.IssuedByHost, func(id dag.TaskID) bool {
		t := b.Graph.Task(id)
		repeatsGenerations := t.Spawns > 0 && b.options.Repeater == RepeatByDeviceGraphs
		return t.Kind() == dag.LoopTask || repeatsGenerations
	})
}

// noteWholeBodies adds a note for each body that the host launches by itself because of Options.Whole.
func (b *Builder) noteWholeBodies() {
	noted := map[*dag.Body]bool{}
	for _, id := range slices.Sorted(maps.Keys(b.options.Whole)) {
		if body := b.Graph.Task(id).Body; body != nil && !noted[body] {
			noted[body] = true
			b.notef("body %s is launched as its own kernel, by the host: %v", body.Name, b.options.Whole[id])
		}
	}
}
