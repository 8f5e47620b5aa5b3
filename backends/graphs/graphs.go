// Package graphs is the backend that builds a CUDA graph once and launches it for each run. A node runs one task, or a
// grid of tasks that package batch has grouped.
//
// Start reading at planner.Plan. nodes.go turns ops into nodes, finalise.go unrolls loops, overlap.go limits what may
// overlap, device.go makes the device-launched graphs of launch=device, and serve.go plans a runtime.
package graphs

import (
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/compile/kernels"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/internal/text/textfile"
	"github.com/dagbench/dagbench/spec"
)

type planner struct {
	mode     string
	grouping batch.Options
	pdl      build.Overlap
	branches bool
	lanes    bool
	urgent   bool
	ahead    build.Ahead
	launch   string

	lift, pack bool
	rewrites   build.Rewrites
}

// New returns the backend that the options describe. The caller must check o.Err.
func New(o *spec.Options) backends.Backend {
	mode := o.Choice("mode", "choose from the graph, or use one node per task, or one node per level",
		"auto", "tasks", "levels")
	auto := mode == "auto"
	p := &planner{
		mode: mode,
		grouping: batch.Options{
			MaxChains:   o.Int("group", 0, 0, dag.MaxTasks, "maximum number of tasks (or chains) per node; 0 is no limit"),
			Chains:      o.Bool("chains", auto, "run a task and its only successor in one block; off outside mode=auto"),
			Local:       o.Bool("local", auto, "keep thread-local edges in registers; off outside mode=auto"),
			IsolateWide: auto,
			Strategy:    batch.StrategyOption(o),
		},
		pdl:      build.OverlapOption(o),
		branches: o.Bool("branches", false, "use programmatic dependent launch at forks and joins too, and not only along chains"),
		lanes:    o.Bool("lanes", true, "put the roots that can wait one after another, if that is estimated to be faster"),
		urgent:   o.Bool("urgent", true, "add the most urgent nodes to the CUDA graph first"),
		lift:     o.Bool("lift", false, "lift kernel tasks into bodies, which can share a node"),
		rewrites: build.RewriteOptions(o),
		pack:     o.Bool("pack", false, "run a lifted task of many blocks on a grid of fewer, larger blocks"),
		ahead:    build.AheadOption(o),
		launch: o.Choice("launch", "one CUDA graph with conditional nodes for loops, or device-launched CUDA graphs; "+
			"auto is host unless a kernel launches kernels", "auto", "host", "device"),
	}

	groupsTasks := o.Has("group") || o.Has("chains") || o.Has("local")
	if mode == "tasks" && groupsTasks {
		o.Rejectf("mode=tasks has one node per task, so it takes no group, chains or local")
	}
	if !auto && o.Has("grouping") {
		o.Rejectf("mode=%s fixes what each node runs, so it takes no grouping", mode)
	}
	if p.branches && p.pdl == "false" {
		o.Rejectf("pdl=false starts no kernel early, so it takes no branches")
	}
	if (p.rewrites.Specialise || p.rewrites.Reverse || p.pack) && !p.lift {
		o.Rejectf("specialise, reverse and pack change lifted kernels, so they need lift=true")
	}
	// A lifted kernel waits as any generated kernel does, so it needs no rebuilding.
	return &execute.Backend{Planner: p, DependentLaunch: p.pdl.Always() && !p.lift}
}

// Knobs implements tune.Tunable.
func (*planner) Knobs(traits tune.Traits) []tune.Knob {
	hasBranches := traits.Deep && traits.Width > 1
	return []tune.Knob{
		tune.Choice(true, tune.Mode, "levels", "tasks"),
		tune.Choice(traits.SmallPageableCopies, "stage", "true"),
		tune.Choice(hasBranches, "urgent", "false"),
		tune.Switch(traits.Local, "local"),
		tune.Switch(traits.Tasks > 1, "pdl"),
		tune.Choice(hasBranches, "branches", "true"),
		// Kernel tasks start early only with pdl=true, which by itself gains nothing in a graph without chains.
		tune.Choice(hasBranches && traits.Kernels, "branches", "true,pdl=true"),
		// A value that repeats an option of the spec, or lacks lift=true, is invalid there and is skipped.
		tune.Choice(traits.Kernels, "lift", "true,pdl=true", "true,pdl=true,mode=levels"),
		tune.Choice(traits.Kernels, "specialise", "true,lift=true,pdl=true", "true,lift=true", "true"),
		tune.Choice(traits.Kernels && traits.Blocks > traits.SMs, "pack", "true,lift=true,specialise=true,pdl=true", "true"),
		tune.Choice(traits.LargeKernels > 1, "reverse", "true,lift=true,specialise=true,pdl=true", "true"),
		tune.Choice(hasBranches, "lanes", "false"),
		tune.Switch(traits.Deep, "chains"),
		batch.StrategyKnob(traits),
		tune.Choice(traits.Repeats, "launch", "device"),
		tune.Choice(traits.Repeats, "ahead", "0", "1", "7"),
		tune.Below(traits.Width, "group", 256, 32),
	}
}

// Plan makes a CUDA graph with one node per grid of tasks, or with one node per task.
func (p *planner) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	o := build.Options{
		Nested: codegen.Flat, Lower: true, Lift: p.lift, Rewrites: p.rewrites, Pack: p.pack,
		Repeater: build.RepeatInGraph, Ahead: p.ahead,
	}
	if p.launchesFromDevice(facts) {
		o.Repeater = build.RepeatByDeviceGraphs
	}
	if p.mode == "tasks" {
		return p.planNodePerTask(g, facts, o)
	}

	b, err := build.New("graphs", g, facts, o)
	if err != nil {
		return nil, err
	}
	grids, name := batch.Choose(b, p.mode == "auto", p.grouping, b.Costs.KernelGap, b.Costs.KernelGap)
	if !p.prefersGrids(g, b, grids) {
		return p.planNodePerTask(g, facts, o)
	}

	outline, err := grids.Quotient(b.Graph)
	if err != nil {
		return nil, err
	}
	b.AllowOverlap(p.pdl)
	return p.finish(&graphBuilder{Builder: b, outline: outline, ops: grids.Ops(b)}, grids.Describe(b)+", "+name)
}

// launchesFromDevice reports whether kernels launch the CUDA graphs. Only such a plan has several CUDA graphs, between
// which the host can launch a kernel that launches kernels.
func (p *planner) launchesFromDevice(facts plan.Facts) bool {
	if p.launch != "auto" {
		return p.launch == "device"
	}
	launchesKernels := func(m *kernels.Module) bool { return m.Launches }
	return facts.Compiled != nil && slices.ContainsFunc(facts.Compiled.Modules, launchesKernels)
}

// prefersGrids reports whether to use one node per grid. It does if an option asks for grids, or if they are estimated
// to be no slower than one node per task.
func (p *planner) prefersGrids(g *dag.Graph, b *build.Builder, grids batch.Grouping) bool {
	if p.mode != "auto" || p.grouping.MaxChains > 0 || p.grouping.Strategy != batch.Auto {
		return true
	}
	// A kernel task gets its own node either way, so grids gain nothing unless some task has a body.
	return b.Bodies() > 0 && grids.Time <= estimate.KernelPerTask(g, &b.Device, b.Costs.KernelGap, b.Costs.NodeRate)
}

func (p *planner) planNodePerTask(g *dag.Graph, facts plan.Facts, o build.Options) (*plan.Plan, error) {
	// Memsets and copies stay nodes of their own kind, except in a device-launched graph, which cannot hold the events
	// that time them, and among kernels that were lifted or rebuilt for dependent launch, whose chains such nodes would break.
	isRebuilt := func(m *kernels.Module) bool { return m.DependentLaunch }
	o.Lower = p.lift || p.launchesFromDevice(facts) || (facts.Compiled != nil && slices.ContainsFunc(facts.Compiled.Modules, isRebuilt))
	b, err := build.New("graphs", g, facts, o)
	if err != nil {
		return nil, err
	}
	b.AllowOverlap(p.pdl)
	for id := range dag.TaskID(g.Len()) {
		if kind := b.Graph.Task(id).Kind(); kind == dag.BodyTask || kind == dag.KernelTask {
			b.NoteGroup(plan.OneGrid, int(id), id)
		}
	}
	return p.finish(&graphBuilder{Builder: b, outline: b.Graph, ops: b.TaskOps()}, "one node per task")
}

// finish adds the CUDA graphs to the plan and returns it, with a summary that starts with name.
func (p *planner) finish(b *graphBuilder, name string) (*plan.Plan, error) {
	b.branches = p.branches
	b.lanes = p.lanes
	b.urgent = p.urgent
	addGraphs := b.addHostGraph
	if p.launchesFromDevice(b.Facts) {
		addGraphs = b.addDeviceGraphs
		name += " in device-launched graphs"
	}
	if err := addGraphs(); err != nil {
		return nil, err
	}
	return b.Finish(name + ", with " + textfile.Count(len(b.ops), "node"))
}
