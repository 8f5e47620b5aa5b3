package dynpar

import (
	"cmp"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

// A server adds the steps of a runtime's jobs. For each run of levels between the host's own steps, the host launches
// one parent, which launches one grid per level from the job's tables.
type server struct {
	*planner
	catalog *build.Catalog
	budget  int
	// orderedParent and aheadParent are the kernels of the two kinds of parent.
	orderedParent, aheadParent int
	// stepKernel is the one kernel of all the children that are launched ahead, and stepUsage is its resource usage.
	stepKernel int
	stepUsage  cuda.Usage
}

// PlanRuntime plans a runtime in which a parent kernel launches one grid per level, in order or ahead.
func (p *planner) PlanRuntime(
	example *dag.Graph, facts plan.Facts, limits plan.Limits,
) (*plan.Plan, plan.Scheduler, error) {
	if p.mode != "auto" && p.mode != "ordered" && p.mode != "ahead" {
		return nil, nil, backends.Unsupportedf("mode=%s is only for a graph that does not change", p.mode)
	}
	// The graphs in flight share the pending-launch pool.
	slots := cmp.Or(p.pending, cuda.DefaultPending)
	budget := roundBudget(slots / limits.InFlight)
	if budget < 1 {
		return nil, nil, backends.Unsupportedf(
			"%d slots of the pending-launch pool are too few for %d graphs in flight; raise the option pending",
			slots, limits.InFlight)
	}

	c, err := build.NewCatalog("dynpar", example, facts, limits, build.Options{Nested: codegen.Flat, Lift: true, Rewrites: p.rewrites})
	if err != nil {
		return nil, nil, err
	}
	enableChildLaunches(c.Builder)
	c.Plan.Pool = max(slots, cuda.DefaultPending)
	c.AddKernels(batch.Entry, build.KernelSet{PerBody: true, Mixed: true})
	s := &server{planner: p, catalog: c, budget: budget, orderedParent: c.Helper("dynpar_parent", parentEntry)}
	c.Plan.Code.WholeProgram = len(c.Kernels) <= maxWholeProgramKernels
	addLaunchCounter(c.Builder)

	summary := "ordered levels"
	variables := 1
	if p.early && c.Bodies() > 0 {
		if err := s.addAheadKernels(); err != nil {
			return nil, nil, err
		}
		summary = "levels launched ahead"
		if p.mode == "auto" {
			summary = "levels in order or ahead"
		}
		variables++
	}
	// A record's index counts from the start of the staging buffer, which is the table after these variables.
	staging := plan.InTable(len(c.Plan.Tables) + variables)
	addVariable(c.Builder, "dagbench_levels", levelsRecord{grids: staging})
	if variables > 1 {
		addVariable(c.Builder, "dagbench_ahead", aheadRecord{steps: staging})
	}
	return c.FinishRuntime(summary, 1, batch.LevelScheduler(c, p.flow.continuation, s.addSteps))
}

func (s *server) addAheadKernels() error {
	c := s.catalog
	var tasks []dag.TaskID
	for id := range dag.TaskID(c.Graph.Len()) {
		if c.Graph.Task(id).Kind() == dag.BodyTask {
			tasks = append(tasks, id)
		}
	}
	// A later graph's task may have any number of arguments, so none are staged.
	s.ahead.addSettings(c.Builder, 0)
	s.stepKernel = c.OneOf(stepEntry, tasks...)
	if k := &c.Kernels[s.stepKernel]; k.Shared > 0 {
		loosenBounds(k, maxRegisters)
	}
	s.aheadParent = c.Helper("dynpar_ahead", aheadEntry)
	usage, err := c.KernelUsage()
	s.stepUsage = usage.Usage(c.Kernels[s.stepKernel].Name)
	return err
}

func (s *server) addSteps(_ *dag.Graph, levels *batch.Levels, job *plan.Job) error {
	return levels.ForEachGridRun(func(stages []batch.Stage) error {
		if s.launchesAhead(stages) {
			first, err := s.storeSteps(levels, stages, job)
			args := job.AddArgs(uint64(first), uint64(min(s.budget, maxRoundSteps)), 0)
			job.Steps = append(job.Steps, build.TaskGrid{Blocks: 1, Threads: dag.WarpSize}.LaunchStep(s.aheadParent, args))
			return err
		}
		first, err := storeGrids(levels, stages, job)
		args := job.AddArgs(uint64(first), uint64(s.budget))
		job.Steps = append(job.Steps, build.TaskGrid{Blocks: 1, Threads: 1}.LaunchStep(s.orderedParent, args))
		return err
	})
}

func (s *server) launchesAhead(stages []batch.Stage) bool {
	if !s.early || s.mode != "auto" {
		return s.early
	}
	short := 0
	for i := range stages {
		if isShort(stages[i].LongestChain, s.catalog.Costs) {
			short++
		}
	}
	return mostlyShort(short, len(stages))
}

// reserve takes space for count records from the job's staging buffer, and returns them with the index of the first.
func reserve[T any](job *plan.Job, count int) ([]T, build.Target, error) {
	records, address, err := plan.Reserve[T](job, count)
	return records, build.Target(int(address-job.StagingAddress()) / cuda.SizeOf[T]()), err
}

// stageRecord returns the record of a stage's grid.
func stageRecord(levels *batch.Levels, s *batch.Stage, next build.Target) (gridRecord, error) {
	kernel, args, err := levels.GridArgs(s)
	return gridRecord{
		tasks:   plan.Pointer(args[0]),
		chains:  plan.Pointer(args[1]),
		count:   uint32(args[2]),
		blocks:  uint32(s.Blocks),
		threads: uint32(s.Threads),
		shared:  uint32(s.Shared),
		kernel:  uint32(kernel),
		task:    uint32(levels.Chains[s.First].Head),
		next:    next,
	}, err
}

// storeGrids writes one gridRecord per stage into the job's staging buffer, and returns the index of the first.
func storeGrids(levels *batch.Levels, stages []batch.Stage, job *plan.Job) (build.Target, error) {
	// The parent reads one record past the last.
	records, first, err := reserve[gridRecord](job, len(stages)+1)
	if err != nil {
		return 0, err
	}
	for i := range stages {
		records[i], err = stageRecord(levels, &stages[i], first+build.Target(i+1))
		if err != nil {
			return 0, err
		}
	}
	records[len(stages)-1].next = build.EndOfSegment
	return first, nil
}

// storeSteps is storeGrids for stages that are launched ahead. Their children all have the largest block that any needs.
func (s *server) storeSteps(levels *batch.Levels, stages []batch.Stage, job *plan.Job) (build.Target, error) {
	steps, first, err := reserve[stepRecord](job, len(stages))
	if err != nil {
		return 0, err
	}
	child := codegen.Kernel{Workers: 1, MaxThreads: s.catalog.Kernels[s.stepKernel].BoundThreads()}
	for i := range stages {
		child.Threads = max(child.Threads, stages[i].Threads)
		child.Shared = max(child.Shared, stages[i].Shared)
	}
	room := childCapacity(s.catalog.Device, &child, s.stepUsage)

	for i := range stages {
		grid, err := stageRecord(levels, &stages[i], first+build.Target(i+1))
		if err != nil {
			return 0, err
		}
		grid.kernel = uint32(s.stepKernel)
		grid.threads = uint32(child.Threads)
		grid.shared = uint32(child.Shared)
		stretchEnd := min((i/maxStretchSteps+1)*maxStretchSteps, len(steps))
		steps[i] = stepRecord{grid: grid, last: uint32(first) + uint32(stretchEnd-1), repeat: none, expected: none}
		steps[i].size(room, stages[i].LongestChain, s.catalog.Costs)
	}
	steps[len(steps)-1].grid.next = build.EndOfSegment
	s.ahead.numberTickets(steps, int(first))
	return first, nil
}
