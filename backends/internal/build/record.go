package build

import (
	"slices"
	"unsafe"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
)

// A Task is the record that describes a task to the device. It mirrors the Task of task.cuh, which explains the fields.
// Another record may embed it, as its first field. In a job, its pointers hold device addresses.
type Task struct {
	id               uint32
	body, threads    uint16
	extent, argc     uint32
	size, lengths    plan.Pointer
	inner            uint32
	unit             uint32
	grain            uint16
	spawns, hasSlots uint8
	blocks           uint32
	longArgs         plan.Pointer
	args             [codegen.InlineArgs]uint64
}

// TaskBytes is the size of a Task.
var TaskBytes = cuda.SizeOf[Task]()

// bufferBases holds the start of each buffer, by BufferID: a plan's pointers, or a job's device addresses. An offset is
// added to both in the same way, so the same code writes the records of plans and of jobs.
type bufferBases []plan.Pointer

// locate returns the pointer to a location in a buffer.
func (bases bufferBases) locate(r dag.Ref) plan.Pointer { return bases[r.Buffer].Add(r.Offset) }

// encode writes one word per argument to the start of words.
func (bases bufferBases) encode(words []uint64, args []dag.Arg) {
	for i, a := range args {
		if r, isPointer := a.Ref(); isPointer {
			words[i] = uint64(bases.locate(r))
		} else {
			words[i] = uint64(a.Int())
		}
	}
}

// hasLongArgs reports whether a task's arguments are too many for its record, and must be stored elsewhere.
func hasLongArgs(t *dag.Task) bool { return len(t.Args) > codegen.InlineArgs }

// writeRecord sets r to the record of a task whose body has the given number. If the task hasLongArgs, the caller must
// store them and set r.longArgs. A runtime calls this for every task, so it must stay fast and must not allocate.
func (b *Builder) writeRecord(r *Task, id dag.TaskID, t *dag.Task, body uint16, bases bufferBases) {
	*r = Task{
		id:      uint32(id),
		body:    body,
		threads: uint16(t.Threads),
		extent:  uint32(t.Extent()),
		argc:    uint32(len(t.Args)),
		unit:    1,
		grain:   1,
		blocks:  uint32(t.Blocks),
	}
	if t.Size != nil {
		r.size = bases.locate(*t.Size)
	}
	if n := t.Nested; n != nil {
		spread := b.spread(t)
		r.inner = uint32(n.Inner)
		r.unit = uint32(spread.Unit)
		r.grain = uint16(spread.Grain)
		r.blocks = uint32(spread.Blocks(n.Items))
		if n.Lengths != nil {
			r.lengths = bases.locate(*n.Lengths)
		}
	}
	if !hasLongArgs(t) {
		bases.encode(r.args[:], t.Args)
	}
}

// TaskRecord returns the record of one of the plan's tasks. A task without a body gets an empty record.
func (b *Builder) TaskRecord(id dag.TaskID) (r Task) {
	t := b.Graph.Task(id)
	if t.Kind() != dag.BodyTask {
		return r
	}
	b.writeRecord(&r, id, t, b.BodyOf(id), b.bases)
	r.longArgs = b.longArgs[id]
	if t.Spawns > 0 {
		r.spawns = 1
		r.blocks = uint32(b.FamilyBlocks[id])
		r.lengths = b.loops.families[id] // a union on the device
	}
	if b.reversed[id] {
		r.inner = 1 // reversed, in a union on the device
	}
	if slots := b.slots[id]; slots != 0 {
		r.hasSlots = 1
		r.lengths = slots // a union on the device
	}
	return r
}

// locateBuffers sets bases.
func (b *Builder) locateBuffers() {
	b.bases = make(bufferBases, len(b.Graph.Buffers()))
	for id := range b.bases {
		b.bases[id] = b.baseOf(dag.BufferID(id))
	}
}

// baseOf returns the pointer to the start of a buffer. A stand-in buffer is located at what it stands for.
func (b *Builder) baseOf(id dag.BufferID) plan.Pointer {
	if target, isStandIn := b.standIns[id]; isStandIn {
		return target
	}
	return plan.InBuffer(id.At(0))
}

// listWords adds the pointers and the formulas among args to a table's lists, given the index of the first one's word.
func (b *Builder) listWords(table *plan.Table, args []dag.Arg, firstWord int) {
	for i, a := range args {
		if _, isPointer := a.Ref(); isPointer {
			table.Pointers = append(table.Pointers, int32(firstWord+i))
		}
		if f := a.Formula(); f != nil {
			table.Computed = append(table.Computed, plan.ComputedWord{Word: firstWord + i, Formula: b.formulaID(f)})
		}
	}
}

// addLongArgs adds one table for all the argument lists that do not fit in their records, if there are any.
// Each list is padded to a multiple of 16 bytes, so that it can be copied in pieces of that size.
func (b *Builder) addLongArgs() {
	b.longArgs = map[dag.TaskID]plan.Pointer{}
	start := plan.InTable(len(b.Plan.Tables))
	table := plan.Table{Name: "long arguments", ReadOnly: true}
	var words []uint64
	for id := range dag.TaskID(b.Graph.Len()) {
		t := b.Graph.Task(id)
		if !hasLongArgs(t) {
			continue
		}
		first := len(words)
		b.longArgs[id] = start.Add(8 * first)
		b.listWords(&table, t.Args, first)
		words = append(words, make([]uint64, arith.RoundUp(len(t.Args), 2))...)
		b.bases.encode(words[first:], t.Args)
	}
	if len(words) > 0 {
		table.Bytes = 8 * len(words)
		table.Data = cuda.Bytes(words)
		b.AddTable(table)
	}
}

// StagedArgs returns how many arguments a kernel should keep in shared memory for those tasks, if it has space for at most
// limit. That is enough for every task, or else zero, as it also is if they all fit in their records.
func (b *Builder) StagedArgs(tasks []dag.TaskID, limit int) int {
	most := 0
	for _, id := range tasks {
		most = max(most, len(b.Graph.Task(id).Args))
	}
	if most <= codegen.InlineArgs || most > limit {
		return 0
	}
	return most
}

// LongArgs returns the pointer to the arguments of a task that has too many for its record, or else null.
func (b *Builder) LongArgs(id dag.TaskID) plan.Pointer { return b.longArgs[id] }

// A taskHolder is a Task, or a record that embeds one as its first field.
type taskHolder interface{ task() Task }

func (t Task) task() Task { return t }

// AddTasks adds a table of records that each begin with a Task, and returns the pointer to its start. The table is
// ReadOnly, so the records can hold no state.
func AddTasks[T taskHolder](b *Builder, name string, records []T) plan.Pointer {
	return b.AddTable(taskTable(b, name, records))
}

// taskTable is plan.NewTable, but also lists the pointers and formulas among the tasks' arguments, which their type does
// not reveal.
func taskTable[T taskHolder](b *Builder, name string, records []T) plan.Table {
	table := plan.NewTable(name, records)
	table.ReadOnly = true
	for i := range records {
		t := records[i].task()
		if t.size != 0 && b.HasVariableGrid(dag.TaskID(t.id)) {
			b.variables.isStored[dag.TaskID(t.id)] = true
		}
		if t.argc == 0 || t.longArgs != 0 {
			continue
		}
		// The arguments are the last words of the Task.
		firstArg := (i*cuda.SizeOf[T]()+TaskBytes)/8 - codegen.InlineArgs
		b.listWords(&table, b.Graph.Task(dag.TaskID(t.id)).Args, firstArg)
	}
	slices.Sort(table.Pointers)
	return table
}

// AddAllTasks adds a table of every task's record, by TaskID, and returns the pointer to its start.
func (b *Builder) AddAllTasks() plan.Pointer {
	return b.addTasksExcept(func(dag.TaskID) bool { return false })
}

// addTasksExcept is AddAllTasks, but leaves the records of some tasks empty.
func (b *Builder) addTasksExcept(leftOut func(dag.TaskID) bool) plan.Pointer {
	records := make([]Task, b.Graph.Len())
	for id := range dag.TaskID(len(records)) {
		if !leftOut(id) {
			records[id] = b.TaskRecord(id)
		}
	}
	return AddTasks(b, "tasks", records)
}

// RecordAsArgs returns a task's record as the words of a kernel parameter. A variable number of blocks is in the record
// itself, so it needs no table.
func (b *Builder) RecordAsArgs(id dag.TaskID) []plan.Arg {
	r := b.TaskRecord(id)
	blocks := b.variables.blocks[id]
	if blocks != nil {
		r.size = 0
		r.blocks = uint32(dag.Number(blocks).Int())
		r.extent = r.blocks
	}
	table := taskTable(b, "", []Task{r})
	b.ComputeCounts(&table, int(unsafe.Offsetof(r.extent)), blocks)
	b.ComputeCounts(&table, int(unsafe.Offsetof(r.blocks)), blocks)
	args := make([]plan.Arg, TaskBytes/8, TaskBytes/8+1) // with capacity for the gate
	for i, word := range dag.View[plan.Pointer](table.Data) {
		if slices.Contains(table.Pointers, int32(i)) {
			args[i].Pointer = word
		} else {
			args[i].Number = int(word)
		}
	}
	for _, c := range table.Computed {
		args[c.Word].Formula = c.Formula
	}
	return args
}
