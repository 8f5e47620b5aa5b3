package persistent

import (
	"cmp"
	"embed"
	"fmt"
	"math"
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/plan"
)

//go:embed *.cuh
var headerFiles embed.FS

var headers = codegen.Headers(headerFiles, "*.cuh")

// residentKernel is the index of the plan's one generated kernel that runs bodies.
const residentKernel = 0

const (
	wordBytes = 4
	// counterWords is the distance between counters. It gives each its own memory sector, so that polls of one counter
	// do not queue behind signals to its neighbours.
	counterWords = 8
	// prefetchDistance is how many fetches ahead a worker prefetches records, and so how much padding follows the last.
	prefetchDistance = 3
)

// maxShares limits the host memory that planning takes, which is about 250 bytes per share.
const maxShares = 1 << 24

// Plan implements plan.Planner.
func (p *planner) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	options := build.Options{Nested: codegen.Flat, Lower: true, Lift: true, Rewrites: p.rewrites, Repeater: build.RepeatInKernels}
	b, err := build.New("persistent", g, facts, options)
	if err != nil {
		return nil, err
	}
	if p.whole {
		options.Whole, err = betterWhole(b, g)
		if err != nil {
			return nil, err
		}
		b, err = build.New("persistent", g, facts, options)
		if err != nil {
			return nil, err
		}
	}
	chosen, err := p.addKernel(b)
	if err != nil {
		return nil, err
	}

	sp := &segmentPlanner{planner: p, b: b, mode: chosen, segments: b.Segments()}
	if err := b.ScheduleSegments(sp.segments, sp.launch); err != nil {
		return nil, err
	}
	wantsCarry := p.carry == "true" || (p.carry == "auto" && len(g.Parameters()) > 0)
	if wantsCarry && len(sp.launches) == 1 && !wholeBodyReadsTables(b) {
		b.CarryWordsIn(sp.launches[0])
	}
	summary := fmt.Sprintf("%s, on %d workers", chosen.name, sp.peakWorkers)
	if sp.peakWorkers == 1 {
		summary = "one block, " + chosen.name
	}
	if p.graph && !launchesKernels(b) && issueAsGraph(&b.Plan, g.Len()) {
		summary += ", in a CUDA graph"
	}
	return b.Finish(summary)
}

// wholeBodyReadsTables reports whether a body that the host launches has its arguments in a table. It may run before the
// resident kernel has stored the carried words there.
func wholeBodyReadsTables(b *build.Builder) bool {
	return slices.ContainsFunc(b.Graph.Order(), func(id dag.TaskID) bool { return b.LongArgs(id) != 0 && b.IssuedByHost(id) })
}

// launchesKernels reports whether any task may launch kernels, which a CUDA graph does not always wait for.
func launchesKernels(b *build.Builder) bool {
	return slices.ContainsFunc(b.Graph.Order(), b.LaunchesKernels)
}

// issueAsGraph makes a plan's ops, which run that many tasks, the nodes of one CUDA graph. It reports false, and changes
// nothing, if there is only one op or the host repeats a loop.
func issueAsGraph(p *plan.Plan, tasks int) bool {
	if len(p.Ops) == 1 || slices.ContainsFunc(p.Ops, func(op plan.Op) bool { return op.Loop != nil }) {
		return false
	}
	lastOn := map[int]int{} // by stream
	for i := range p.Ops {
		op := &p.Ops[i]
		if previous, ok := lastOn[op.Stream]; ok && !slices.Contains(op.After, previous) {
			op.After = append(op.After, previous)
		}
		lastOn[op.Stream] = i
		op.Stream = 0
	}
	p.Streams = []plan.Stream{{}}
	p.Ops = []plan.Op{{Graph: p.Ops, Task: p.Ops[0].Task, Tasks: tasks}}
	return true
}

// addKernel chooses the mode, and adds the resident kernel unless the host issues every task.
func (p *planner) addKernel(b *build.Builder) (mode, error) {
	var tasks []dag.TaskID
	wide := false // whether any task can be other than one block of a plain body
	for id := range dag.TaskID(b.Graph.Len()) {
		if t := b.Graph.Task(id); t.Kind() == dag.BodyTask && !b.IssuedByHost(id) {
			tasks = append(tasks, id)
			wide = wide || !build.IsSingleBlock(t)
		}
	}
	chosen := p.chooseMode(b, tasks)
	if len(tasks) == 0 && p.whole && b.Bodies() > 0 {
		return chosen, backends.Unsupportedf("whole=true leaves every task to the host, so use streams or graphs")
	}
	if len(tasks) == 0 {
		return chosen, nil
	}

	b.Headers = headers
	b.Flag("kWideTasks", wide)
	b.Flag("kContended", chosen.kind == queueKind && contended(b.Graph))
	b.Set("kTimeoutMs", p.timeout)
	b.Set("kPrefetchDistance", prefetchDistance)
	b.Flag("kCluster", false)
	b.Flag("kLockstep", false)
	entry := chosen.entry
	if b.Graph.HasLoops() {
		entry = phasesEntry
		b.Set("kMode", int(chosen.kind))
	}
	b.OneOf(entry, tasks...)

	k := &b.Kernels[residentKernel]
	if available := sharedForTasks(&b.Device, 1); k.WorkerShared() > available {
		return chosen, backends.Unsupportedf(
			"a task needs %d bytes of shared memory, and the scheduler leaves %d", k.Shared, available)
	}
	switch chosen.kind {
	case queueKind:
		return chosen, p.fitKernel(b, k, false, maxWorkersPerBlock)
	case staticKind:
		return p.fitStatic(b, k, wide)
	default:
		return p.fitChains(b, k, tasks)
	}
}

// A workerPool is the workers to plan for. Worker w is in block w % blocks.
type workerPool struct {
	blocks       int
	workers      int // in all the blocks
	threadsPerSM int // of the device
}

// residentWorkers returns the workers that can be resident at once, or as many of them as the option workers allows.
func (p *planner) residentWorkers(k *codegen.Kernel, device cuda.Properties) workerPool {
	blocks := k.BlocksPerSM * device.SMs
	workers := min(blocks*k.Workers, cmp.Or(p.workers, math.MaxInt))
	return workerPool{blocks: min(blocks, workers), workers: workers, threadsPerSM: device.ThreadsPerSM}
}

// A segmentPlanner plans the launch of the resident kernel for each segment.
type segmentPlanner struct {
	*planner
	b        *build.Builder
	mode     mode
	segments segment.Segments

	launches    []*plan.Launch // of the segments so far
	shares      int            // in all of those
	peakWorkers int            // in any one of those
}

// launch adds a segment's tables, and returns the op that runs it.
func (sp *segmentPlanner) launch(s segment.Segment) (plan.Op, error) {
	b := sp.b
	k := b.Kernels[residentKernel]
	parts, err := sp.scheduleParts(s, sp.residentWorkers(&k, b.Device))
	if err != nil {
		return plan.Op{}, err
	}

	var blocks, perBlock int
	for _, part := range parts {
		blocks = max(blocks, part.blocks)
		perBlock = max(perBlock, part.perBlock)
	}
	var args []plan.Arg
	if k.Entry == phasesEntry {
		args = addPhases(b, sp.segments.FirstTasks(s), parts, blocks)
	} else {
		args = parts[0].kernelArgs(b)
	}

	threads := perBlock * k.Threads
	shared := perBlock * k.WorkerShared()
	b.NoteUse(residentKernel, plan.Use{Threads: threads, Shared: shared, Time: float64(len(sp.segments.Tasks(s)))})
	sp.peakWorkers = max(sp.peakWorkers, blocks*perBlock)

	// The hardware itself guarantees that the blocks of a cluster are resident together.
	needsResidency := k.Cluster == 0
	launch := &plan.Launch{
		Kernel:      residentKernel,
		Generated:   true,
		Grid:        plan.Linear(blocks),
		Block:       plan.Linear(threads),
		Shared:      shared,
		Args:        args,
		Resident:    needsResidency,
		Cooperative: needsResidency && blocks > 1 && sp.cooperative,
	}
	sp.launches = append(sp.launches, launch)
	return plan.Op{Launch: launch}, nil
}

// scheduleParts adds the tables of each part of a segment. Without loops a segment has only one part. The part that
// stands for a loop itself has nothing to run, and its entry is zero.
func (sp *segmentPlanner) scheduleParts(s segment.Segment, pool workerPool) ([]scheduledPart, error) {
	parts := make([]scheduledPart, s.End-s.First)
	for i, tasks := range sp.segments.Parts[s.First:s.End] {
		if sp.b.Graph.Task(tasks[0]).Kind() == dag.LoopTask {
			continue
		}
		sub, err := newSubgraph(sp.b, tasks, pool)
		if err != nil {
			return nil, err
		}
		sp.shares += sub.totalShares()
		// mode=chains has one record per task, and not one per share.
		if sp.shares > maxShares && sp.mode.kind != chainsKind {
			return nil, backends.Unsupportedf(
				"its tasks, each counted once per worker that it uses, number more than %d; lower the option workers",
				maxShares)
		}
		parts[i] = sp.mode.schedule(sp.b, sub, pool)
	}
	return parts, nil
}
