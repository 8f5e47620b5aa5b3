package dynpar

import (
	"fmt"

	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/data/arith"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/costs"
)

var (
	stepEntry = codegen.Entry{
		Header: "step.cuh", Function: "run_step", Parameters: "Stretch stretch, u32 launched_for",
		ByAddress: true,
	}
	aheadEntry = codegen.Entry{
		Header: "ahead.cuh", Function: "launch_ahead", Parameters: "u64 target, u64 budget, u64 resumed",
	}
	leadEntry = codegen.Entry{Header: "ahead.cuh", Function: "lead_stretch", Parameters: "u64 start, u64 budget", ByAddress: true}
)

// These mirror Step and Ahead in step.cuh, which documents the fields.
type (
	stepRecord struct {
		grid                          gridRecord
		ticket, shares, before, group uint32
		last, repeat, expected        uint32
		window                        uint32
	}
	aheadRecord struct{ steps, loops plan.Pointer }
)

const (
	none     = ^uint32(0) // kNone in base.cuh
	inStream = none       // kInStream in step.cuh

	// These limits keep the tickets of a stretch below 2^30, and those of a round below 2^28.
	maxShares       = 1 << 14
	maxStretchSteps = 1 << 16
	maxRoundSteps   = 1 << 14

	// windowSteps is the default number of a loop's steps to launch ahead. From the parent's decision to the child's
	// start, a launch takes as long as some fifteen short steps.
	windowSteps = 32
	// spawnedPerWorker is the number of spawned blocks that one worker of a child runs before it exits.
	spawnedPerWorker = 8
	// maxStagedArgs is what one warp can copy with a load per lane.
	maxStagedArgs = dag.WarpSize
)

// aheadOptions are the options that readAheadOptions describes.
type aheadOptions struct {
	iterations build.Ahead
	timeout    int
}

// ahead is the strategy that launches one child grid per level, from many lanes and before the level is ready.
type ahead struct {
	aheadOptions
	batch.Grouping
	// steps has one record per grid, and heads has each grid's first task.
	steps []stepRecord
	heads []dag.TaskID
	// leads holds the host's launch of lead_stretch, by the step that it runs. sizeChildren gives it its grid.
	leads map[int]*plan.Launch
}

// newAhead returns the strategy for the grids, and its summary. name describes the grouping.
func newAhead(b *build.Builder, grids batch.Grouping, name string, o aheadOptions) (*ahead, string) {
	a := &ahead{aheadOptions: o, Grouping: grids, leads: map[int]*plan.Launch{}}
	for _, grid := range grids.Grids {
		a.heads = append(a.heads, grid.Chains[0][0])
	}
	o.addSettings(b, b.StagedArgs(b.Graph.Order(), maxStagedArgs))
	return a, fmt.Sprintf("%s, %s launched ahead", grids.Describe(b), name)
}

func (o aheadOptions) addSettings(b *build.Builder, stagedArgs int) {
	b.Set("kStagedArgs", stagedArgs)
	b.Set("kTimeoutMs", o.timeout)
	b.Set("kSpawnedPerWorker", spawnedPerWorker)
}

// pendingAtOnce asks for no more than the default pool. A larger pool slows every launch, and a new round costs only as
// much as a dozen steps.
func (a *ahead) pendingAtOnce() int { return 1 }

func (a *ahead) hostLaunches(b *build.Builder, segments segment.Segments, budget int) segmentLaunches {
	budgetArg := plan.Arg{Number: min(budget, maxRoundSteps)}
	for _, span := range segmentGrids(b, segments, a.heads) {
		if a.canLead(b, span) {
			a.leads[span.first] = &plan.Launch{}
		}
	}
	a.addSteps(b)

	launches := segmentLaunches{}
	for s, span := range segmentGrids(b, segments, a.heads) {
		start, next := b.LinkSteps(a.heads[span.first:span.end], span.first, false)
		for i, target := range next {
			a.steps[span.first+i].grid.next = target
		}
		a.cutStretches(b.Graph, span)

		parent := b.Helper("dynpar_ahead", aheadEntry)
		startArg := plan.Arg{Number: int(start)}
		if lead := a.leads[span.first]; lead != nil {
			lead.Args = []plan.Arg{startArg, budgetArg}
			launches[s] = lead
		} else {
			launches[s] = oneBlockLaunch(parent, dag.WarpSize, startArg, budgetArg, plan.Arg{})
		}
	}
	return launches
}

// canLead reports whether the host should launch a segment's first step itself, together with the parent. That saves
// one launch, if the step is long enough to hide the launch of the second step.
func (a *ahead) canLead(b *build.Builder, span gridSpan) bool {
	plain := func(step int) bool {
		t := b.Graph.Task(a.heads[step])
		return t.Kind() == dag.BodyTask && t.Spawns == 0 && b.Graph.LoopOf(a.heads[step]) == dag.NoLoop
	}
	first := a.Grids[span.first]
	if span.end-span.first < 2 || !plain(span.first) || !plain(span.first+1) || first.Time < b.Costs.OrderedHop {
		return false
	}

	// The parent's code takes some 64 registers, which may slow down a step that fills the device. That risk is worth
	// taking only in a segment to which one launch matters.
	var total float64
	for _, grid := range a.Grids[span.first:span.end] {
		total += grid.Time
	}
	threads, _ := b.Shape(first.Tasks())
	return gridBlocks(b, first)*threads <= b.Device.SMs*registerFile/64 || launchMatters(total, b.Costs)
}

// addSteps adds the kernels and the tasks' tables, and makes a record for each grid, as a stretch by itself.
func (a *ahead) addSteps(b *build.Builder) {
	calls := addCalls(b)
	kernels := chooseKernels(b, a.Grids, func(grid int) bool { return a.leads[grid] == nil })
	grids := a.LaunchesOf(b, func(grid int) int {
		if a.leads[grid] != nil {
			return b.OneOf(leadEntry, a.Grids[grid].Tasks()...)
		}
		return kernels[grid]
	})
	a.steps = make([]stepRecord, len(grids))
	for i, launch := range grids {
		if lead := a.leads[i]; lead != nil {
			*lead = launch
		}
		grid := newGridRecord(b, a.heads[i], launch, calls)
		a.steps[i] = stepRecord{grid: grid, group: grid.kernel, last: uint32(i), repeat: none, expected: none}
	}
}

// isGenerated reports whether a step runs a generated kernel, and so has tickets. Any other step is a user's kernel, a
// task of the host, or the place of a loop, which never runs.
func (s *stepRecord) isGenerated() bool { return s.grid.blocks > 0 }

func (s *stepRecord) isCall() bool { return s.grid.call != 0 }

// cutStretches joins a segment's steps into stretches, by setting their fields last, repeat and expected.
func (a *ahead) cutStretches(g *dag.Graph, span gridSpan) {
	callFollows := false // in the stretch of the step after this one
	for i := span.end - 1; i >= span.first; i-- {
		s := &a.steps[i]
		if !s.isGenerated() && !s.isCall() {
			continue
		}
		endsInTest := s.grid.next != build.EndOfSegment && !s.grid.next.IsStep()
		joins := false
		switch {
		case s.grid.spawns != 0:
			s.repeat = uint32(i)
		case !endsInTest:
			joins = s.grid.next.IsStep()
		case !s.isGenerated():
			// A user's kernel cannot run the test.
		case g.Task(a.heads[i+1]).Kind() == dag.LoopTask:
			s.repeat = a.straightIteration(g, i+1)
			s.expected = s.repeat
		default:
			// The parent expects the run to enter the loop. If it does not, the steps that were launched are skipped,
			// which a user's kernel cannot be.
			joins = !callFollows
		}

		joins = joins && int(a.steps[i+1].last)-i < maxStretchSteps
		if joins {
			s.last = a.steps[i+1].last
			s.repeat = a.steps[i+1].repeat
			if endsInTest {
				s.expected = uint32(i + 1)
			}
		}
		callFollows = s.isCall() || joins && callFollows
	}
}

// straightIteration returns the first step of the loop whose own place among the steps is end, if its iterations can be
// launched ahead. They can if they have only generated steps, which neither spawn nor are in an inner loop. Otherwise it
// returns none.
func (a *ahead) straightIteration(g *dag.Graph, end int) uint32 {
	loop := a.heads[end]
	first := end
	for first > 0 && g.LoopOf(a.heads[first-1]) == loop {
		first--
		if s := &a.steps[first]; !s.isGenerated() || s.grid.spawns != 0 {
			return none
		}
	}
	if first == end || end-first >= maxStretchSteps || g.Task(loop).Loop.Turns < 2 {
		return none
	}
	return uint32(first)
}

// sizeChildren completes the steps, which needs the kernels' final use of registers, and adds their table.
func (a *ahead) sizeChildren(b *build.Builder) error {
	usage, err := b.KernelUsage()
	if err != nil {
		return err
	}
	rooms := map[int]capacity{}
	for n, load := range a.kernelLoads() {
		k := &b.Kernels[n]
		used := usage.Usage(k.Name)
		if k.Workers == 1 && load.widest > childCapacity(b.Device, k, used).blocks {
			k.Shared = paddedShared(b.Device, *k, used)
		}
		rooms[n] = childCapacity(b.Device, k, used)
	}

	for i := range a.steps {
		s := &a.steps[i]
		if !s.isGenerated() {
			continue
		}
		k := &b.Kernels[s.grid.kernel]
		s.grid.threads = uint32(k.Workers * k.Threads)
		s.grid.shared = uint32(k.Workers * k.WorkerShared())
		time := a.Grids[i].Time
		b.NoteUse(int(s.grid.kernel), plan.Use{Threads: int(s.grid.threads), Shared: int(s.grid.shared), Time: time})
		switch lead := a.leads[i]; {
		case lead != nil:
			s.shares = uint32(hostCapacity(b.Device, k, usage.Usage(k.Name)).shares(int(s.grid.blocks), time))
			lead.Grid = plan.Linear(int(s.shares) + 1)
		case s.grid.spawns != 0:
			s.sizeFamily(rooms[int(s.grid.kernel)], b.Graph.Task(a.heads[i]))
		default:
			s.size(rooms[int(s.grid.kernel)], time, b.Costs)
		}
	}

	orderAroundCalls(a.steps)
	a.numberTickets(a.steps, 0)
	addVariable(b, "dagbench_ahead", aheadRecord{steps: b.AddTable(plan.NewTable("steps", a.steps)), loops: b.LoopTable()})
	return nil
}

// A kernelLoad describes the steps that one kernel runs as children.
type kernelLoad struct {
	steps int
	// blocks is the total of their blocks of tasks, and widest is the maximum.
	blocks, widest int
	// time is the total of their estimates, in microseconds.
	time   float64
	spawns bool
}

// kernelLoads returns the load of each kernel of children, by its index.
func (a *ahead) kernelLoads() map[int]kernelLoad {
	loads := map[int]kernelLoad{}
	for i, s := range a.steps {
		if s.isGenerated() && a.leads[i] == nil {
			load := loads[int(s.grid.kernel)]
			load.steps++
			load.time += a.Grids[i].Time
			load.blocks += int(s.grid.blocks)
			load.widest = max(load.widest, int(s.grid.blocks))
			load.spawns = load.spawns || s.grid.spawns != 0
			loads[int(s.grid.kernel)] = load
		}
	}
	return loads
}

// size sets the shares of a step that does not spawn, and is estimated to take that many microseconds.
func (s *stepRecord) size(room capacity, time float64, c costs.Costs) {
	blocks := int(s.grid.blocks)
	s.shares = uint32(room.shares(blocks, time))
	// Blocks that start early go wherever space comes free. That spreads a grid unevenly unless it fills the device,
	// which costs a long grid more than its launch does.
	if !isShort(time, c) && blocks > 1 && blocks < room.blocks*room.workers {
		s.group = inStream
	}
}

// sizeFamily sets the shares and the window of a step that spawns. Its children repeat until the family is done. Each
// fills half the device, and the parent keeps enough of them launched to fill it twice.
func (s *stepRecord) sizeFamily(room capacity, t *dag.Task) {
	resident := min(room.blocks, arith.CeilDiv(t.Blocks+t.Spawns, room.workers), maxShares)
	s.shares = uint32(arith.CeilDiv(resident, 2))
	s.grid.blocks = s.shares * uint32(room.workers)
	s.window = uint32(2 * resident)
}

// orderAroundCalls puts each user's kernel into the parent's stream, with the steps on either side of it, which the
// stream then orders. Leaving the stream and returning to it exposes two launches, so short runs of generated steps
// between users' kernels stay in it too.
func orderAroundCalls(steps []stepRecord) {
	const maxStaying = 6
	previous := -maxStaying - 2
	for i := range steps {
		if !steps[i].isCall() {
			continue
		}
		first := max(i-1, 0)
		if i-previous-1 <= maxStaying {
			first = previous
		}
		for j := first; j < min(i+2, len(steps)); j++ {
			steps[j].group = inStream
		}
		previous = i
	}
}

// numberTickets sets the fields ticket, before and window in some whole stretches, whose first step has that index.
func (o aheadOptions) numberTickets(steps []stepRecord, first int) {
	for len(steps) > 0 {
		length := int(steps[0].last) + 1 - first
		o.numberStretch(steps[:length], first)
		steps = steps[length:]
		first += length
	}
}

func (o aheadOptions) numberStretch(stretch []stepRecord, first int) {
	for i := 1; i < len(stretch); i++ {
		stretch[i].before = stretch[i-1].shares
		stretch[i].ticket = stretch[i-1].ticket + stretch[i-1].shares
	}
	last := &stretch[len(stretch)-1]
	if last.repeat == none || last.grid.spawns != 0 {
		return
	}

	iteration := stretch[int(last.repeat)-first:]
	iteration[0].before = max(iteration[0].before, last.shares)
	extra := int(o.iterations)
	if extra < 0 {
		extra = arith.CeilDiv(windowSteps, len(iteration))
	}
	period := int(last.ticket + last.shares - iteration[0].ticket)
	for i := range iteration {
		iteration[i].window = uint32(min((1+extra)*period, maxShares*maxRoundSteps))
	}
}

// aheadPays reports whether launching the grids ahead is likely to be faster than launching them in order.
func aheadPays(b *build.Builder, segments segment.Partition, grids []batch.Grid) bool {
	gridsInPart := make([]int, len(segments.Parts))
	for _, grid := range grids {
		gridsInPart[segments.Of[grid.Chains[0][0]]]++
	}

	var all, short, longAndWide int
	for _, grid := range grids {
		head := grid.Chains[0][0]
		t := b.Graph.Task(head)
		if b.IssuedByHost(head) || t.Kind() == dag.LoopTask {
			continue
		}
		all++
		repeats := b.Graph.LoopOf(head) != dag.NoLoop
		switch {
		case repeats && isChildKernel(b, head):
			// Only the ordered parent can queue the iterations of a fixed loop of users' kernels.
			return false
		case !repeats && t.Size != nil:
			// Its time is a guess, and a child that is launched ahead cannot be sized to fit.
			return false
		case repeats && isShort(grid.Time, b.Costs):
			short += len(grids)
		case gridsInPart[segments.Of[head]] == 1:
			// There is no other grid to hide its launch behind.
		case isShort(grid.Time, b.Costs):
			short++
		case launchMatters(grid.Time, b.Costs) && b.Blocks(head) >= b.Device.SMs:
			longAndWide++
		}
	}
	return mostlyShort(short, all) || all > 0 && longAndWide == all
}

// isShort reports whether work that takes that many microseconds is short enough to be bound by its launch.
func isShort(time float64, c costs.Costs) bool { return time <= 2*c.ChildHop }

// launchMatters reports whether one launch is over a thirtieth of that many microseconds.
func launchMatters(time float64, c costs.Costs) bool { return time < 30*c.ChildHop }

// mostlyShort reports whether that many short steps, out of all, repay the set-up of launching ahead.
func mostlyShort(short, all int) bool { return short >= 3 && 2*short >= all }
