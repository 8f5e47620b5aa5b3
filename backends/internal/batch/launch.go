package batch

import (
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// Entry is the device function that runs a grid. Another entry may replace it if its first three parameters are the same.
var Entry = codegen.Entry{
	Header:     "grid.cuh",
	Function:   "run_grid",
	Parameters: "const Task* tasks, const Chain* chains, u64 count, u64 gate",
}

// chainRecord mirrors Chain in grid.cuh, which documents the fields.
type chainRecord struct{ first, tasks, block, _ uint32 }

// needsChainTable reports whether run_grid needs a table of chainRecords to find a block's task. It does not for a grid
// of one task, or of one-block tasks that are each a chain by themselves.
func needsChainTable(tasks, chains, blocks int) bool {
	oneBlockPerTask := tasks == chains && chains == blocks
	return tasks != 1 && !oneBlockPerTask
}

// Launches adds the grids' kernels and tables to b, and returns one launch per grid. The last argument of each is left
// zero, for the caller to set. The launch of a task without a body is the zero Launch.
func (gr Grouping) Launches(b *build.Builder, entry codegen.Entry) []plan.Launch {
	return gr.LaunchesOf(b, ownKernels(b, gr.Grids, entry))
}

// LaunchesOf is Launches for a caller that chooses the kernels. kernelOf returns the kernel of the grid with that index.
func (gr Grouping) LaunchesOf(b *build.Builder, kernelOf func(grid int) int) []plan.Launch {
	gr.noteGroups(b)
	b.Flag("kChains", slices.ContainsFunc(gr.Grids, Grid.hasLongChain))
	return addLaunches(b, gr.Grids, kernelOf)
}

// ownKernels returns a function that adds a kernel for just the tasks of one grid.
func ownKernels(b *build.Builder, grids []Grid, entry codegen.Entry) func(grid int) int {
	return func(i int) int {
		if grids[i].local {
			return b.Fused(entry, grids[i].Tasks())
		}
		return b.OneOf(entry, grids[i].Tasks()...)
	}
}

// Ops is like Launches, for grids that the host launches. It returns one op per task of the Quotient. A grid of a single
// task gets that task's own op.
func (gr Grouping) Ops(b *build.Builder) []plan.Op {
	gr.noteGroups(b)
	b.Flag("kChains", slices.ContainsFunc(gr.Grids, Grid.hasLongChain))
	stored := slices.DeleteFunc(slices.Clone(gr.Grids), func(g Grid) bool { return g.isOneTask() || g.goesByValue(b) })
	launches := addLaunches(b, stored, ownKernels(b, stored, Entry))
	ops := make([]plan.Op, len(gr.Grids))
	for i, grid := range gr.Grids {
		first := grid.Chains[0][0]
		if grid.isOneTask() {
			ops[i] = b.TaskOp(first)
			continue
		}
		var launch plan.Launch
		if grid.goesByValue(b) {
			launch = grid.launchByValue(b)
		} else {
			launch = launches[0]
			launches = launches[1:]
		}
		ops[i] = plan.Op{Launch: b.HostLaunch(&launch, grid.Time), Task: first, Tasks: len(grid.Tasks())}
	}
	return ops
}

func (g Grid) isOneTask() bool { return len(g.Chains) == 1 && len(g.Chains[0]) == 1 }

// goesByValue reports whether a grid's records are passed as its kernel's parameter. Larger parameters cost the host a
// little in every launch, but in a graph with variable parameters they save uploading a table before each run.
func (g Grid) goesByValue(b *build.Builder) bool {
	const maxTasks = 4
	return len(b.Plan.Parameters) > 0 && !g.local && len(g.Tasks()) <= maxTasks
}

// launchByValue returns the launch of a grid whose records are a SmallGrid of grid.cuh.
func (g Grid) launchByValue(b *build.Builder) plan.Launch {
	tasks := g.Tasks()
	var args []plan.Arg
	for _, id := range tasks {
		args = append(args, b.RecordAsArgs(id)...)
	}
	chains, blocks := g.chainRecords(b)
	chains = append(chains, make([]chainRecord, len(tasks)-len(chains))...)
	for _, word := range dag.View[int64](cuda.Bytes(chains)) {
		args = append(args, plan.Arg{Number: int(word)})
	}

	entry := codegen.Entry{
		Header:      Entry.Header,
		Function:    "run_small_grid",
		Parameters:  fmt.Sprintf("const __grid_constant__ SmallGrid<%d> grid, u64 count, u64 gate", len(tasks)),
		RecordBytes: 8 * len(args),
	}
	return g.launch(b, b.OneOf(entry, tasks...), blocks, args...)
}

// chainRecords returns the record of each of a grid's chains, and the number of blocks in the grid.
func (g Grid) chainRecords(b *build.Builder) (records []chainRecord, blocks int) {
	first := 0
	for _, chain := range g.Chains {
		records = append(records, chainRecord{first: uint32(first), tasks: uint32(len(chain)), block: uint32(blocks)})
		first += len(chain)
		blocks += b.Blocks(chain[0])
	}
	return records, blocks
}

// launch returns a grid's launch, given the arguments that hold its records or point to them.
func (g Grid) launch(b *build.Builder, kernel, blocks int, records ...plan.Arg) plan.Launch {
	threads, shared := b.Shape(g.Tasks())
	return plan.Launch{
		Kernel:    kernel,
		Generated: true,
		Grid:      plan.Linear(blocks),
		Block:     plan.Linear(threads),
		Shared:    shared,
		Args:      append(records, plan.Arg{Number: len(g.Chains)}, plan.Arg{}),
	}
}

// hasLongChain reports whether run_grid must run several of the grid's tasks in one block.
func (g Grid) hasLongChain() bool {
	return !g.local && slices.ContainsFunc(g.Chains, func(chain []dag.TaskID) bool { return len(chain) > 1 })
}

// noteGroups records in the plan which tasks share a grid.
func (gr Grouping) noteGroups(b *build.Builder) {
	for i, grid := range gr.Grids {
		for _, chain := range grid.Chains {
			if !segment.IsHostCopy(b.Graph, chain[0]) {
				b.NoteGroup(plan.OneGrid, i, chain...)
			}
		}
	}
}

func addLaunches(b *build.Builder, grids []Grid, kernelOf func(grid int) int) []plan.Launch {
	launches := make([]plan.Launch, len(grids))
	records := make([]build.Task, 0, b.Graph.Len())
	var chains []chainRecord
	// These two tables are added last, once they are complete.
	recordTable := plan.InTable(len(b.Plan.Tables))
	chainTable := plan.InTable(len(b.Plan.Tables) + 1)

	for i, grid := range grids {
		tasks := grid.Tasks()
		if b.Graph.Task(tasks[0]).Kind() != dag.BodyTask {
			continue
		}
		gridRecords := recordTable.Add(len(records) * build.TaskBytes)
		for _, id := range tasks {
			records = append(records, b.TaskRecord(id))
		}

		// To run_grid, tasks that are fused over thread-local edges are a single task.
		own, blocks := grid.chainRecords(b)
		var gridChains plan.Pointer
		if !grid.local && needsChainTable(len(tasks), len(grid.Chains), blocks) {
			gridChains = chainTable.Add(len(chains) * cuda.SizeOf[chainRecord]())
			chains = append(chains, own...)
		}
		launches[i] = grid.launch(b, kernelOf(i), blocks, plan.Arg{Pointer: gridRecords}, plan.Arg{Pointer: gridChains})
	}

	build.AddTasks(b, "tasks", records)
	b.AddTable(plan.NewTable("chains", chains))
	return launches
}
