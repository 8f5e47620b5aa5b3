package dynpar

import (
	"embed"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/plan"
)

//go:embed *.cuh
var headerFiles embed.FS

var headers = codegen.Headers(headerFiles, "*.cuh")

// maxWholeProgramKernels is the maximum number of kernels to compile as a whole program. There each kernel gets its own
// copy of the code that launches every other, so the time to compile is quadratic.
const maxWholeProgramKernels = 20

// A strategy is one way in which the device launches a segment's work.
type strategy interface {
	// pendingAtOnce returns the number of launches that the pending-launch pool must hold, so that no task has to wait
	// for a later round.
	pendingAtOnce() int
	// hostLaunches adds the strategy's tables and returns the launches that start the segments. budget is the maximum
	// number of device-side launches per round.
	hostLaunches(b *build.Builder, segments segment.Segments, budget int) segmentLaunches
}

// segmentLaunches holds the host's launch for each segment, except for segments whose tasks the host issues itself.
type segmentLaunches map[segment.Segment]*plan.Launch

// Plan implements plan.Planner.
func (p *planner) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	b, err := build.New("dynpar", g, facts, p.buildOptions(g, facts))
	if err != nil {
		return nil, err
	}
	enableChildLaunches(b)

	segments := b.Segments()
	chosen, summary := p.chooseStrategy(b, segments.Partition)
	slots, budget := p.poolSize(chosen.pendingAtOnce())
	// Shrinking the driver's pool below its default would save nothing, so the budget alone imposes a smaller size.
	b.Plan.Pool = max(slots, cuda.DefaultPending)
	launches := chosen.hostLaunches(b, segments, budget)
	if len(launches) > 0 {
		addLaunchCounter(b)
	}

	// Bodies take fewer registers in a whole program, but children that mostly launch one another are faster as
	// relocatable code.
	_, dataflow := chosen.(*flow)
	mostlyLaunches := dataflow && !hasNested(b.Graph)
	b.Plan.Code.WholeProgram = !mostlyLaunches && b.Plan.Code.Linked == nil && len(b.Kernels) <= maxWholeProgramKernels

	if len(launches) > 0 {
		if err := p.fitToDevice(b, chosen); err != nil {
			return nil, err
		}
	}
	err = b.ScheduleSegments(segments, func(s segment.Segment) (plan.Op, error) {
		return plan.Op{Launch: launches[s]}, nil
	})
	if err != nil {
		return nil, err
	}
	return b.Finish(fmt.Sprintf("%s, with %d pending-launch slots", summary, slots))
}

// fitToDevice makes the choices that depend on the compiled kernels' use of registers and shared memory.
func (p *planner) fitToDevice(b *build.Builder, chosen strategy) error {
	if a, ok := chosen.(*ahead); ok {
		if err := a.packSteps(b, p.pack); err != nil {
			return err
		}
		if err := limitRegisters(b); err != nil {
			return err
		}
		return a.sizeChildren(b)
	}
	if p.pack {
		if err := packKernels(b); err != nil {
			return err
		}
	}
	return limitRegisters(b)
}

func (p *planner) buildOptions(g *dag.Graph, facts plan.Facts) build.Options {
	// Under dataflow, a nested task's own grid has one parent thread per item, as the form Loop does.
	nested := codegen.Loop
	if p.byLevels() || p.launchesNestedAhead(g) {
		nested = codegen.Flat
	}
	return build.Options{
		Nested:           nested,
		Lower:            true,
		Lift:             facts.Compiled != nil && p.lifts(g, facts),
		Rewrites:         p.rewrites,
		LaunchFromDevice: true,
		Repeater:         build.RepeatInKernels,
	}
}

// enableChildLaunches gives the module what its kernels need to launch other kernels.
func enableChildLaunches(b *build.Builder) {
	b.Headers = headers
	b.Children = "launch.cuh"
	b.Plan.Code.DeviceRuntime = true
	b.Set("kSMs", b.Device.SMs)
}

// addLaunchCounter adds the variable in which kernels count their launches.
func addLaunchCounter(b *build.Builder) {
	b.Plan.Counts.Launches = b.AddTable(plan.Table{Name: "dagbench_launches", Bytes: 8, Variable: true})
}

// addVariable sets the value of a device variable that the headers declare.
func addVariable[T any](b *build.Builder, name string, value T) {
	t := plan.NewTable(name, []T{value})
	t.Variable = true
	b.AddTable(t)
}

// oneBlockLaunch returns a launch of one block of a generated kernel.
func oneBlockLaunch(kernel, threads int, args ...plan.Arg) *plan.Launch {
	return &plan.Launch{Kernel: kernel, Generated: true, Grid: plan.Linear(1), Block: plan.Linear(threads), Args: args}
}

// lifts reports whether to lift the graph's kernels into bodies.
func (p *planner) lifts(g *dag.Graph, facts plan.Facts) bool {
	if p.lift != "auto" {
		return p.lift == "true"
	}
	if p.mode == "auto" {
		return liftingPays(g, facts.Compiled) || p.early && hasManyShortTasks(g, facts)
	}
	return p.mode == "aggregate" || p.mode == "ahead"
}

// liftingPays reports whether some kernels could share a grid, which those of a single chain never can, or could not be
// launched as children otherwise.
func liftingPays(g *dag.Graph, compiled *kernels.Set) bool {
	archSpecific := func(m *kernels.Module) bool { return m.PTX != nil && m.PTX.ArchSpecific }
	return len(g.Levels()) < g.Len() || slices.ContainsFunc(compiled.Modules, archSpecific)
}

// hasManyShortTasks reports whether a chain of tasks would gain from being launched ahead, for which it must be lifted.
func hasManyShortTasks(g *dag.Graph, facts plan.Facts) bool {
	short := 0
	for id := range dag.TaskID(g.Len()) {
		if isShort(estimate.Duration(g, id), facts.Costs) {
			short++
		}
	}
	return mostlyShort(short, g.Len()) || g.HasLoops()
}

// byLevels reports whether the mode demands one child grid per level.
func (p *planner) byLevels() bool {
	return p.mode == "tail" || p.mode == "ordered" || p.mode == "ahead"
}

// launchesNestedAhead reports whether mode=auto flattens the graph's nested tasks, in order to launch them ahead. In a
// loop that saves three dependent launches per iteration.
func (p *planner) launchesNestedAhead(g *dag.Graph) bool {
	return p.mode == "auto" && p.early && g.HasLoops() && hasNested(g)
}

// chooseStrategy returns the strategy, and the words that describe it in the plan's summary.
func (p *planner) chooseStrategy(b *build.Builder, segments segment.Partition) (strategy, string) {
	grouping := batch.Options{Chains: p.flow.continuation, IsolateSized: true, IsolateWide: p.mode == "auto"}
	if p.byLevels() {
		grids := batch.GroupByLevel(b, segments, grouping, b.Costs.OrderedHop)
		if p.early {
			return newAhead(b, grids, "levels", p.ahead)
		}
		return newLevels(b, grids, "levels", p.mode == "tail")
	}

	nested := hasNested(b.Graph)
	if p.mode == "auto" && p.early && (!nested || p.launchesNestedAhead(b.Graph)) {
		grids, name := batch.BestLevels(b, segments, grouping, b.Costs.KernelGap)
		// Levels would run several families one after another, and dataflow runs them side by side.
		pays := len(b.FamilyBlocks) == 1 || len(b.FamilyBlocks) == 0 && aheadPays(b, segments, grids.Grids)
		if nested || pays && levelsBeatFlow(b, grids, b.Costs.KernelGap) {
			return newAhead(b, grids, name, p.ahead)
		}
	}
	if p.mode == "auto" && !nested && len(b.FamilyBlocks) == 0 {
		grids, name := batch.BestLevels(b, segments, grouping, b.Costs.OrderedHop)
		if levelsBeatFlow(b, grids, b.Costs.OrderedHop) {
			// With ordered launches a device-sized grid costs a second launch, in which the parent comes back to read
			// the size. So tail launches are faster if most grids are device-sized.
			tail := len(grids.Grids) > 1 && 2*countDeviceSized(b.Graph) > len(grids.Grids)
			return newLevels(b, grids, name, tail)
		}
	}

	o := p.flow
	switch {
	case o.scope == noScope:
		return newFlow(b, segments, o), "one child per task"
	case o.scope == autoScope && nested:
		// Every child costs a launch, so items are aggregated as widely as possible.
		o.scope = gridScope
	case o.scope == autoScope:
		// A ready task should not have to wait for a whole grid to finish.
		o.scope = blockScope
	}
	return newFlow(b, segments, o), "aggregate by " + scopeNames[o.scope]
}

// levelsBeatFlow reports whether the grids, which were grouped with that gap between them, are estimated to be at least
// as fast as dataflow. Copies to and from the host are left out, since they overlap both strategies alike.
func levelsBeatFlow(b *build.Builder, grids batch.Grouping, gap float64) bool {
	onDevice := func(id dag.TaskID) bool { return !segment.IsHostCopy(b.Graph, id) }
	inOrder := grids.Time
	for _, grid := range grids.Grids {
		if !onDevice(grid.Chains[0][0]) {
			inOrder -= grid.Time + gap
		}
	}
	return inOrder <= estimate.KernelPerTaskOf(b.Graph, &b.Device, b.Costs.ChildHop, b.Costs.ChildRate, onDevice)
}

func hasNested(g *dag.Graph) bool {
	for id := range dag.TaskID(g.Len()) {
		if g.Task(id).Nested != nil {
			return true
		}
	}
	return false
}

func countDeviceSized(g *dag.Graph) (count int) {
	for id := range dag.TaskID(g.Len()) {
		if g.Task(id).Size != nil {
			count++
		}
	}
	return count
}
