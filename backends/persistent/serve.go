package persistent

import (
	"errors"
	"math"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

var ticketsEntry = codegen.Entry{
	Header:     "tickets.cuh",
	Function:   "run_tickets",
	Parameters: "const Task* tasks, TicketedChain* chains, u32* waits, u64 count, u64 tickets",
}

// ticketedChainRecord mirrors TicketedChain in tickets.cuh, which documents the fields.
type ticketedChainRecord struct {
	first, tasks     uint32
	ticket, shares   uint32
	firstWait, waits uint32
	_, _             uint32
}

// PlanRuntime plans a runtime that launches one kernel per graph, whose blocks take tickets. That needs no lists or
// priorities, which take longer to compute than most graphs take to run, and the kernel ends with its graph.
func (p *planner) PlanRuntime(
	example *dag.Graph, facts plan.Facts, limits plan.Limits,
) (*plan.Plan, plan.Scheduler, error) {
	if p.mode != "auto" {
		return nil, nil, backends.Unsupportedf("mode=%s is only for a graph that does not change", p.mode)
	}
	if p.whole || p.graph || p.threads > 0 {
		return nil, nil, backends.Unsupportedf("whole=true, graph=true and threads are only for a graph that does not change")
	}
	o := build.Options{Nested: codegen.Flat, Lift: true, Rewrites: p.rewrites}
	c, err := build.NewCatalog("persistent", example, facts, limits, o)
	if err != nil {
		return nil, nil, err
	}
	c.Headers = headers
	c.Set("kTimeoutMs", p.timeout)
	c.AddKernels(ticketsEntry, build.KernelSet{Mixed: true})
	c.ExportCatalog(plan.Catalog{Design: "tickets", Chains: true, Workers: p.workers})

	schedule := func(g *dag.Graph, levels *batch.Levels, job *plan.Job) error {
		return levels.ForEachGridRun(func(stages []batch.Stage) error {
			grid := p.ticketGrid(stages, levels.Chains, &c.Device)
			args, tickets, err := storeTickets(g, levels, stages, grid.Blocks, job)
			grid.Blocks = min(grid.Blocks, tickets)
			job.Steps = append(job.Steps, grid.LaunchStep(c.Mixed, args))
			return err
		})
	}
	return c.FinishRuntime("tickets in order", 1, batch.LevelScheduler(c, true, schedule))
}

// ticketGrid returns the grid that runs the stages. It has enough blocks for a few levels, so that each block has read
// its records by the time that its tasks are ready. It fills the SMs only for a task of many blocks: small tasks would
// be spread over full SMs unevenly, and slow each other.
func (p *planner) ticketGrid(stages []batch.Stage, chains []batch.LevelChain, device *cuda.Properties) build.TaskGrid {
	const (
		levelsAhead    = 4
		maxBlocksPerSM = 16
		// smallTaskThreads is the number of threads per SM that small tasks get.
		smallTaskThreads = 512
	)
	var grid build.TaskGrid
	for i := range stages {
		s := &stages[i]
		grid.Blocks = max(grid.Blocks, s.Blocks)
		grid.Threads = max(grid.Threads, s.Threads)
		grid.Shared = max(grid.Shared, s.Shared)
	}

	byShared := max(1, device.SharedPerBlock/(grid.Shared+build.SchedulerShared))
	resident := min(maxBlocksPerSM, device.ThreadsPerSM/grid.Threads, byShared) * device.SMs
	useful := max(1, smallTaskThreads/grid.Threads) * device.SMs
	for _, c := range chains[stages[0].First:stages[len(stages)-1].End] {
		useful = max(useful, levelsAhead*int(c.Blocks))
	}
	grid.Blocks = min(levelsAhead*grid.Blocks, useful, resident)
	if p.workers > 0 {
		grid.Blocks = min(grid.Blocks, p.workers)
	}
	return grid
}

// storeTickets writes the stages' tables into the job's staging buffer, for a grid of that many workers. It returns the
// arguments of run_tickets and the number of tickets.
func storeTickets(
	g *dag.Graph, levels *batch.Levels, stages []batch.Stage, workers int, job *plan.Job,
) (args plan.Range, tickets int, err error) {
	first := stages[0].First
	chains := levels.Chains[first:stages[len(stages)-1].End]
	edges := 0
	for _, c := range chains {
		edges += len(g.Preds(c.Head))
	}
	records, recordsAt, err := plan.Reserve[ticketedChainRecord](job, len(chains))
	if err != nil {
		return args, 0, err
	}
	waits, waitsAt, err := plan.Reserve[uint32](job, 1+edges)
	if err != nil {
		return args, 0, err
	}

	waits = append(waits[:0], 0) // the first word is the ticket counter
	for i, c := range chains {
		firstWait := len(waits)
		for _, pred := range g.Preds(c.Head) {
			// A chain from before these stages has ended by the time that the kernel starts.
			if chain := int(levels.ChainOf[pred]) - first; chain >= 0 {
				waits = append(waits, uint32(chain))
			}
		}
		shares := min(int(c.Blocks), workers)
		records[i] = ticketedChainRecord{
			first:     c.First,
			tasks:     c.Tasks,
			ticket:    uint32(tickets),
			shares:    uint32(shares),
			firstWait: uint32(firstWait),
			waits:     uint32(len(waits) - firstWait),
		}
		tickets += shares
	}
	if tickets > math.MaxInt32 {
		return args, 0, errors.New("the graph's tasks have too many blocks between them; lower the option workers")
	}
	args = job.AddArgs(uint64(levels.Records), uint64(recordsAt), uint64(waitsAt), uint64(len(chains)), uint64(tickets))
	return args, tickets, nil
}
