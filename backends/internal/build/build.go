// Package build helps a planner to assemble a plan. The planner calls [New], adds kernels, tables and ops to the
// [Builder], and calls [Builder.Finish]. Package fused is the shortest example.
//
// New first rewrites the graph as the [Options] ask: it lifts kernel tasks into bodies (kernels.go, lift.go,
// specialise.go, reverse.go) and lowers memsets and copies to bodies (lower.go, stage.go). The other files make a task's
// record (record.go) and its op (op.go, lifted.go), put ops on streams (schedule.go), and handle loops (loops.go,
// repeat.go), programmatic dependent launch (overlap.go), launch bounds (registers.go), variable parameters (variable.go,
// carry.go) and tracing (slots.go).
//
// For a runtime, a [Catalog] builds the plan, and an [Encoder] turns the tasks of each new graph into records and steps.
package build

import (
	"slices"
	"strings"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// minArch is the first architecture with the memory model that the generated kernels rely on.
const minArch = 70

// SchedulerShared is the shared memory, in bytes per block, that is reserved for the state of a device-side scheduler.
const SchedulerShared = 4096

// A Builder is a plan under construction. Its Graph is the rewritten graph, in which every task keeps its ID.
type Builder struct {
	*codegen.Module
	plan.Facts
	// Plan lacks its summary, source and kernels until Finish.
	Plan plan.Plan

	// FamilyBlocks holds the grid size of each task that spawns. Those blocks run the task's whole family: the task and
	// all its descendants. New sets enough blocks to fill the device, and a planner may change that.
	FamilyBlocks map[dag.TaskID]int

	// given is the graph before it was rewritten.
	given     *dag.Graph
	options   Options
	overlap   Overlap
	loops     loops
	own       ownKernels
	variables variables
	staged    stagedCopies
	// reversed holds the lifted tasks whose blocks run in reverse order.
	reversed map[dag.TaskID]bool
	// standIns maps each stand-in buffer to the variable or table that it stands for.
	standIns map[dag.BufferID]plan.Pointer
	// uses holds the Uses of each kernel, by its index.
	uses map[int][]plan.Use
	// mostBlocks holds the most blocks with which the host may launch each generated kernel that runs tasks, by its index.
	mostBlocks map[int]int

	// bases holds the pointer to the start of each of the graph's buffers.
	bases bufferBases
	// longArgs points to the arguments of each task that has too many for its record.
	longArgs map[dag.TaskID]plan.Pointer
	// slots points to the spans of each task that has slots for them.
	slots map[dag.TaskID]plan.Pointer
	// storedRecords points to the table of every task's record. It is null until a launch needs that table.
	storedRecords plan.Pointer
}

// Options say how a backend treats each kind of task.
type Options struct {
	// Nested is the form of nested tasks.
	Nested codegen.Form
	// Lower turns memsets and device-to-device copies into bodies.
	Lower bool
	// Lift turns kernel tasks into bodies, where their kernels allow it.
	Lift bool
	Rewrites
	// Pack makes TaskOp run a lifted task of many blocks on a grid of fewer, larger blocks.
	Pack bool
	// Whole holds the tasks that the host must launch by themselves, each with the reason for the plan's notes. Lift leaves
	// them as they are.
	Whole map[dag.TaskID]error
	// LaunchFromDevice makes child kernels of the kernel tasks that are not lifted, where CUDA allows it.
	LaunchFromDevice bool
	// StoreRecords makes TaskOp pass a small grid the address of its record, and not the record itself. A record that is
	// a parameter costs the host 0.1 to 0.2 us more per launch. A record that must be loaded costs registers instead,
	// which matter to a grid with several blocks per SM.
	StoreRecords bool
	// Repeater is what repeats loops, and Ahead is how many iterations it may issue before they are known to be needed.
	Repeater Repeater
	Ahead    Ahead

	// forRuntime is set if the graph is only the example of a Catalog.
	forRuntime bool
}

// New starts a plan for g. The name of the backend goes into the names of the generated kernels. New refuses tasks that
// the device cannot run.
func New(backend string, g *dag.Graph, facts plan.Facts, o Options) (*Builder, error) {
	if err := checkRunnable(g, facts); err != nil {
		return nil, err
	}
	b := &Builder{
		Facts: facts, given: g, options: o,
		uses: map[int][]plan.Use{}, mostBlocks: map[int]int{}, standIns: map[dag.BufferID]plan.Pointer{},
	}
	b.Plan.Parameters = g.Parameters()
	b.variables = variables{
		ids: map[plan.Formula]plan.FormulaID{}, blocks: map[dag.TaskID]*dag.Formula{}, isStored: map[dag.TaskID]bool{},
	}
	g, err := b.addOwnKernels(g)
	if err != nil {
		return nil, err
	}
	g, err = lower(g, o.Lower)
	if err != nil {
		return nil, err
	}
	if o.Stage {
		g, err = b.stage(g)
		if err != nil {
			return nil, err
		}
	}
	g, err = b.sizeVariableGrids(g)
	if err != nil {
		return nil, err
	}

	b.Module = codegen.NewModule(backend, g, o.Nested)
	if b.Bodies() > codegen.MaxBodies {
		return nil, backends.Unsupportedf("the graph has more than %d bodies", codegen.MaxBodies)
	}
	b.NoteLinked(b.Plan.Code.Linked)
	b.Plan.Code.Arch = facts.Device.Arch
	b.Set("kEnoughBlocks", plan.EnoughBlocks)
	b.Flag("kMayAcquireByFence", acquiresByFence(g))
	if o.Reverse {
		b.chooseReversed()
	}
	b.locateBuffers()
	b.addLongArgs()
	b.addFamilies()
	b.addSlots()
	b.noteWholeBodies()
	return b, b.addLoops()
}

func checkRunnable(g *dag.Graph, facts plan.Facts) error {
	device := facts.Device
	if device.Arch < minArch {
		return backends.Unsupportedf("dagbench needs sm_%d or later, and this is sm_%d", minArch, device.Arch)
	}
	for id := range dag.TaskID(g.Len()) {
		t := g.Task(id)
		hasGrid := t.Kind() == dag.BodyTask || t.Kind() == dag.KernelTask
		tooLarge := t.Threads > device.ThreadsPerBlock || t.Shared > device.SharedPerBlock
		switch {
		case t.Kind() == dag.SyntheticTask:
			return syntheticError(g, id)
		case t.Kind() == dag.KernelTask && facts.Compiled == nil:
			return g.Errorf(id, "its kernel has not been compiled")
		case t.Copy != nil && t.Copy.Variable != nil && facts.Compiled == nil:
			return g.Errorf(id, "no task launches a kernel of the module of variable %s", t.Copy.Variable.Name)
		case t.Launch != nil && t.Launch.Cooperative && t.Launch.VariableGrid != [3]*dag.Formula{}:
			return backends.Unsupportedf("task %q is a cooperative launch, whose grid cannot vary", g.Name(id))
		case hasGrid && tooLarge:
			return backends.Unsupportedf(
				"task %q needs %d threads and %d bytes of shared memory per block; the device has %d and %d",
				g.Name(id), t.Threads, t.Shared, device.ThreadsPerBlock, device.SharedPerBlock)
		}
	}
	return nil
}

func syntheticError(g *dag.Graph, id dag.TaskID) error {
	return g.Errorf(id, "it is synthetic; pass the graph through workloads.Realize first")
}

// MayWrite reports whether a task may write any part of a buffer. It asks the graph as it was given, because the
// arguments of a lifted task do not show the pointers in its tables and variables.
func (b *Builder) MayWrite(id dag.TaskID, buffer dag.BufferID) (writes bool) {
	b.given.Task(id).Touches(func(r dag.Ref, a dag.Access) {
		writes = writes || (r.Buffer == buffer && a != dag.Reads)
	})
	return writes
}

// AddTable adds a table, and returns the pointer to its start.
func (b *Builder) AddTable(t plan.Table) plan.Pointer {
	b.Plan.Tables = append(b.Plan.Tables, t)
	return plan.InTable(len(b.Plan.Tables) - 1)
}

// AddZeroed adds a table of zeros, and returns the pointer to its start.
func (b *Builder) AddZeroed(name string, bytes int) plan.Pointer {
	return b.AddTable(plan.Table{Name: name, Bytes: bytes})
}

// NoteUse records that a kernel runs tasks in a block configuration. The times of equal configurations add up, so that
// a report can describe the configuration that matters most.
func (b *Builder) NoteUse(kernel int, use plan.Use) {
	uses := b.uses[kernel]
	i := slices.IndexFunc(uses, func(u plan.Use) bool { return u.Threads == use.Threads && u.Shared == use.Shared })
	if i < 0 {
		b.uses[kernel] = append(uses, use)
		return
	}
	uses[i].Time += use.Time
}

// NoteGroup records that the tasks share the stream, grid or other unit with the given number. A plan has only one kind
// of unit, so a call is ignored if an earlier call named another kind. A loop is never in a group.
func (b *Builder) NoteGroup(unit plan.Unit, number int, tasks ...dag.TaskID) {
	groups := &b.Plan.Groups
	if groups.Of == nil {
		*groups = plan.Groups{Unit: unit, Of: slices.Repeat([]int32{plan.NoGroup}, b.Graph.Len())}
	}
	if groups.Unit != unit {
		return
	}
	for _, id := range tasks {
		if b.Graph.Task(id).Kind() != dag.LoopTask {
			groups.Of[id] = int32(number)
		}
	}
}

// code returns the plan's Code, with the source of the kernels that have been added so far.
func (b *Builder) code(traced bool) (code plan.Code, err error) {
	code = b.Plan.Code
	code.Text, code.Headers, err = b.Source(traced)
	return code, err
}

// KernelUsage returns a binary without an image, which lists the resource usage of the kernels as they now stand,
// untraced. If that code has not been compiled yet, the error is a *plan.UnknownUsage, which the planner must return.
func (b *Builder) KernelUsage() (*cuda.Binary, error) {
	code, err := b.code(false)
	usage, known := b.Usage[code.Text]
	if err == nil && !known {
		err = &plan.UnknownUsage{Code: code}
	}
	return &cuda.Binary{Kernels: usage}, err
}

// Finish generates the source, and returns the plan with the given summary.
func (b *Builder) Finish(summary string) (_ *plan.Plan, err error) {
	if err := b.boundRegisters(); err != nil {
		return nil, err
	}
	if b.Traced {
		b.Helper(plan.ClockKernel, codegen.Entry{Header: "trace.cuh", Function: "read_clock", Parameters: "u64* reading"})
		b.Helper(plan.HoldKernel, codegen.Entry{Header: "trace.cuh", Function: "hold_stream", Parameters: "volatile u32* release"})
	}
	b.storeLoops()
	b.computeStoredSizes()
	summary += b.carryWords()

	p := b.Plan
	b.staged.surround(&p)
	if err := p.CheckFormulas(b.given); err != nil {
		return nil, err
	}
	if b.own.pendingSlots > 0 {
		// The pool is never made smaller than the driver's default.
		p.Pool = max(p.Pool+b.own.pendingSlots, cuda.DefaultPending)
	}
	for n, k := range b.Kernels {
		kernel, isOwn := b.own.entries[n]
		if !isOwn {
			kernel = plan.Kernel{
				Name: k.Name, Params: paramOffsets(k), Cluster: k.Cluster, Shared: k.Workers * k.WorkerShared(),
			}
		}
		kernel.Uses = b.uses[n]
		p.Kernels = append(p.Kernels, kernel)
	}
	p.Summary = summary + b.own.summary
	p.Code, err = b.code(b.Traced)
	return &p, err
}

// paramOffsets returns the byte offset of each parameter of a generated kernel. The carried words come last.
func paramOffsets(k codegen.Kernel) (offsets []int) {
	end := 0
	for i := range strings.FieldsFunc(k.Entry.Parameters, func(r rune) bool { return r == ',' }) {
		offsets = append(offsets, end)
		end = 8*i + max(8, k.Entry.RecordBytes)
	}
	if k.CarriedWords > 0 {
		offsets = append(offsets, end)
	}
	return offsets
}
