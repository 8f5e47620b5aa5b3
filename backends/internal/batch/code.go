package batch

import (
	_ "embed" // for the CUDA source

	"github.com/dagbench/dagbench/backends/internal/kernel"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
)

var (
	//go:embed grid.cuh
	gridSource string
	//go:embed host.cu
	hostSource string
)

// Code is a plan with a kernel chosen for each grid.
type Code struct {
	Plan
	// Entries holds each grid's kernel, or -1 for a copy.
	Entries []int
}

// Generate adds run_grid and the plan's kernels to the program. The caller
// appends the source that defines them.
func Generate(p *kernel.Program, plan Plan) Code {
	c := Code{plan, make([]int, len(plan.Grids))}
	chains := false
	for i := range plan.Grids {
		switch grid := &plan.Grids[i]; {
		case p.Graph.Task(grid.Strands[0][0]).Body == nil:
			c.Entries[i] = -1
		case grid.Local:
			c.Entries[i] = p.FusedEntry(grid.Strands[0])
		default:
			tasks := grid.Tasks()
			c.Entries[i], chains = p.Entry(tasks...), chains || len(tasks) > len(grid.Strands)
		}
	}
	p.Flag("DAG_CHAINS", chains)
	p.Append("grid.cuh", gridSource)
	return c
}

// GenerateForHost is Generate with kernels for the host to launch.
func GenerateForHost(p *kernel.Program, plan Plan) Code {
	c := Generate(p, plan)
	p.Append("host.cu", hostSource)
	return c
}

// strandRecord is the Strand of grid.cuh.
type strandRecord struct{ first, tasks, block, _ uint32 }

// Upload stores the grids' tables and returns their launches, whose first three
// arguments are those of run_grid. A copy's launch is empty.
func (c Code) Upload(l *kernel.Loaded) []cuda.Launch {
	launches := make([]cuda.Launch, len(c.Grids))
	type place struct{ task, strand int }
	places := make([]place, len(c.Grids))
	tasks := make([]dag.TaskID, 0, l.Graph.Len())
	var strands []strandRecord
	for i, grid := range c.Grids {
		if c.Entries[i] < 0 {
			continue
		}
		at, launch := place{len(tasks), len(strands)}, &launches[i]
		for _, s := range grid.Strands {
			strands = append(strands, strandRecord{first: uint32(len(tasks) - at.task), tasks: uint32(len(s)), block: uint32(launch.Blocks)})
			tasks = append(tasks, s...)
			launch.Blocks += l.Blocks(s[0])
		}
		if n := len(tasks) - at.task; grid.Local || n == 1 || n == len(grid.Strands) && n == launch.Blocks {
			strands, at.strand = strands[:at.strand], -1
		}
		launch.Kernel, places[i] = l.Kernels[c.Entries[i]], at
		launch.Threads, launch.Shared = l.Shape(tasks[at.task:])
		l.Account(launch.Kernel, launch.Threads, launch.Shared, grid.Time)
	}
	taskBase, strandBase := l.UploadRecords(tasks), cuda.Upload(l.Scope, strands)
	for i, at := range places {
		args := &launches[i].Args
		args[0], args[2] = uint64(taskBase.Add(at.task*kernel.RecordBytes)), uint64(len(c.Grids[i].Strands))
		if at.strand >= 0 {
			args[1] = uint64(strandBase.Add(at.strand * cuda.SizeOf[strandRecord]()))
		}
	}
	return launches
}

// Ops uploads the grids and returns the ops of each task of the plan's Quotient.
func (c Code) Ops(l *kernel.Loaded) func(dag.TaskID) []kernel.Op {
	launches := c.Upload(l)
	return func(i dag.TaskID) []kernel.Op {
		if c.Entries[i] < 0 {
			return l.Transfer(c.Grids[i].Strands[0][0], 0)
		}
		return []kernel.Op{l.LaunchOp(&launches[i], c.Grids[i].Time)}
	}
}
