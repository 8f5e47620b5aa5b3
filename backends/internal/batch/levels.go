package batch

import (
	"sync"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// Levels is a runtime's grouping of one graph into levels. The graph runs only once, so the time to group it counts, and
// the levels are found in a single pass over its tasks and edges.
type Levels struct {
	// Stages holds the grids and the host's steps, in topological order.
	Stages []Stage
	// Chains holds the chains of all the grids, in the order of Stages.
	Chains []LevelChain
	// ChainOf holds the index of each task's chain, by TaskID. It is negative for a task that the host issues.
	ChainOf []int32
	// Records is the device address of the tasks' records.
	Records cuda.Ptr

	catalog    *build.Catalog
	job        *plan.Job
	chainTable []chainRecord // scratch for GridArgs
}

// A LevelChain is one task, or several one-block tasks that each depend only on the previous one.
type LevelChain struct {
	// Head is its first task.
	Head dag.TaskID
	// First is the index of its first record, Tasks is the number of its records, and Blocks is the size of its grid.
	First, Tasks, Blocks uint32
}

// A Stage is either a grid of chains that do not depend on each other, or a step that the host issues.
type Stage struct {
	build.TaskGrid
	// A grid has the Chains from First up to, but not including, End.
	First, End int
	// Step is set if the stage is not a grid.
	Step plan.Step
	// LongestTask and LongestChain are the estimated durations of those in a grid, in microseconds.
	LongestTask, LongestChain float64

	mixed bool // its tasks have different bodies
}

// IsGrid reports whether the stage is a grid.
func (s *Stage) IsGrid() bool { return s.End > s.First }

// levelsPool lets a job reuse the slices of an earlier job.
var levelsPool = sync.Pool{New: func() any { return new(Levels) }}

// LevelScheduler returns a scheduler that stores a graph's records in its job, groups its tasks into Levels, and calls
// addSteps to add the job's steps. Unless chains is set, every chain has one task. The Levels are valid only during
// the call.
func LevelScheduler(c *build.Catalog, chains bool, addSteps func(*dag.Graph, *Levels, *plan.Job) error) plan.Scheduler {
	return func(g *dag.Graph, job *plan.Job) error {
		l := levelsPool.Get().(*Levels)
		defer levelsPool.Put(l)
		l.catalog = c
		l.job = job
		l.Stages = l.Stages[:0]
		l.Chains = l.Chains[:0]
		if err := l.group(g, chains); err != nil {
			return err
		}
		return addSteps(g, l, job)
	}
}

// group writes g's records and finds its stages. It takes the tasks in topological order, and adds each to the open
// grid unless it depends on a task there. That closes the grid. A task that the host issues, and that does not depend
// on the open grid, is issued before that grid.
func (l *Levels) group(g *dag.Graph, chains bool) error {
	const none = -1 // as a chain or a task
	records, address, err := plan.Reserve[build.Task](l.job, g.Len())
	if err != nil {
		return err
	}
	l.Records = address
	l.ChainOf = append(l.ChainOf[:0], make([]int32, g.Len())...)
	encoder := l.catalog.Encoder(g, l.job)

	written := uint32(0)     // the number of records
	open := Stage{}          // the grid that is being filled
	tail := dag.TaskID(none) // the end of the open grid's last chain, if that chain can grow
	chainTime := 0.0         // the duration of that chain
	for _, id := range g.Order() {
		grid, err := encoder.Record(&records[written], id)
		if err != nil {
			return err
		}
		t := g.Task(id)
		preds := g.Preds(id)
		chainable := chains && grid.Blocks == 1 && t.Size == nil && t.Nested == nil

		if chainable && len(preds) == 1 && preds[0] == tail && len(g.Succs(tail)) == 1 {
			l.Chains[open.End-1].Tasks++
		} else {
			closes := open.IsGrid() && open.Blocks+grid.Blocks > maxGridBlocks
			for _, pred := range preds {
				closes = closes || int(l.ChainOf[pred]) >= open.First
			}
			if closes {
				l.Stages = append(l.Stages, open)
				open = Stage{First: open.End, End: open.End}
				tail = none
			}
			if grid.Body == nil {
				l.Stages = append(l.Stages, Stage{Step: encoder.HostStep(id)})
				l.ChainOf[id] = none
				continue
			}
			l.Chains = append(l.Chains, LevelChain{Head: id, First: written, Tasks: 1, Blocks: uint32(grid.Blocks)})
			chainTime = 0
			open.End++
			open.Blocks += grid.Blocks
		}

		if open.Body != nil && open.Body != grid.Body {
			open.mixed = true
		}
		open.Body = grid.Body
		open.Threads = max(open.Threads, grid.Threads)
		open.Shared = max(open.Shared, grid.Shared)
		duration := estimate.Duration(g, id)
		chainTime += duration
		open.LongestTask = max(open.LongestTask, duration)
		open.LongestChain = max(open.LongestChain, chainTime)

		written++
		l.ChainOf[id] = int32(open.End - 1)
		tail = none
		if chainable {
			tail = id
		}
	}
	if open.IsGrid() {
		l.Stages = append(l.Stages, open)
	}
	return nil
}

// GridArgs returns the index of a grid's kernel, and the first three arguments of Entry for it. If the grid needs a
// table of chains, GridArgs stores that in the job.
func (l *Levels) GridArgs(s *Stage) (kernel int, args [3]uint64, err error) {
	kernel = s.Body.Kernel
	if s.mixed {
		kernel = l.catalog.Mixed
	}

	chains := l.Chains[s.First:s.End]
	firstRecord := chains[0].First
	last := chains[len(chains)-1]
	tasks := int(last.First + last.Tasks - firstRecord)
	var table cuda.Ptr
	if needsChainTable(tasks, len(chains), s.Blocks) {
		l.chainTable = l.chainTable[:0]
		block := uint32(0)
		for _, c := range chains {
			l.chainTable = append(l.chainTable, chainRecord{first: c.First - firstRecord, tasks: c.Tasks, block: block})
			block += c.Blocks
		}
		table, err = plan.Store(l.job, l.chainTable)
	}

	records := l.Records.Add(int(firstRecord) * build.TaskBytes)
	return kernel, [3]uint64{uint64(records), uint64(table), uint64(len(chains))}, err
}

// IssueInOrder adds one step per stage to the job, all on one stream. It can be the addSteps of LevelScheduler.
func IssueInOrder(_ *dag.Graph, l *Levels, job *plan.Job) error {
	for i := range l.Stages {
		s := &l.Stages[i]
		if !s.IsGrid() {
			job.Steps = append(job.Steps, s.Step)
			continue
		}
		kernel, args, err := l.GridArgs(s)
		if err != nil {
			return err
		}
		step := s.LaunchStep(kernel, job.AddArgs(args[0], args[1], args[2], 0))
		// A grid reads its tables before it waits for the previous kernel, so the first must not overlap their upload.
		if i > 0 && l.Stages[i-1].IsGrid() {
			l.catalog.OverlapStep(job, &step, s.LongestTask)
		}
		job.Steps = append(job.Steps, step)
	}
	return nil
}

// ForEachGridRun calls addGrids for each run of consecutive stages that are grids. Between the calls, it adds the
// host's steps to the job.
func (l *Levels) ForEachGridRun(addGrids func([]Stage) error) error {
	for stages := l.Stages; len(stages) > 0; {
		n := 0
		for n < len(stages) && stages[n].IsGrid() {
			n++
		}
		if n == 0 {
			l.job.Steps = append(l.job.Steps, stages[0].Step)
			n = 1
		} else if err := addGrids(stages[:n]); err != nil {
			return err
		}
		stages = stages[n:]
	}
	return nil
}
