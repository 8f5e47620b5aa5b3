// Package fused is the backend in which the host launches grids that each run many tasks. Package batch groups the
// tasks into grids, and package streamplan puts those on streams. Start reading at planner.Plan.
package fused

import (
	"fmt"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/batch"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/streamplan"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/compile/codegen"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/internal/text/textfile"
	"github.com/dagbench/dagbench/spec"
)

type planner struct {
	auto     bool // choose the grouping from the graph, instead of using one grid per level
	rewrites build.Rewrites
	pdl      build.Overlap
	ahead    build.Ahead
	grouping batch.Options
	streams  streamplan.Options
}

// New returns the backend that the options describe. The caller must check o.Err.
func New(o *spec.Options) backends.Backend {
	auto := o.Choice("mode", "choose the grouping from the graph, or launch one grid per level", "auto", "levels") == "auto"
	if !auto && o.Has("grouping") {
		o.Rejectf("mode=levels has one grid per level, so it takes no grouping")
	}
	return &execute.Backend{Planner: &planner{
		auto: auto,
		grouping: batch.Options{
			MaxChains:   o.Int("group", 0, 0, dag.MaxTasks, "maximum number of tasks (or chains) per grid; 0 is no limit"),
			Chains:      o.Bool("chains", auto, "run a task and its only successor in one block; off in mode=levels"),
			Local:       o.Bool("local", auto, "keep thread-local edges in registers; off in mode=levels"),
			IsolateWide: auto,
			Strategy:    batch.StrategyOption(o),
		},
		streams: streamplan.Options{
			Streams: o.Int("count", streamplan.Coarse.Streams, 1, streamplan.MaxStreams,
				"maximum number of streams, not counting those for copies"),
			Order:   streamplan.Order(o.Choice("order", "order in which the host issues grids", "critical", "soonest")),
			Threads: 1,
		},
		rewrites: build.RewriteOptions(o),
		pdl:      build.OverlapOption(o),
		ahead:    build.AheadOption(o),
	}}
}

// Knobs implements tune.Tunable.
func (*planner) Knobs(traits tune.Traits) []tune.Knob {
	return append(build.RewriteKnobs(traits),
		tune.Choice(true, tune.Mode, "levels"),
		tune.Switch(traits.Local, "local"),
		tune.Switch(traits.Deep, "chains"),
		tune.Switch(traits.Tasks > 1, "pdl"),
		batch.StrategyKnob(traits),
		tune.Choice(traits.Repeats, "ahead", "0", "3", "15"),
		tune.Choice(traits.Width > 1, "order", "critical", "soonest"),
		tune.Below(traits.Width, "count", 4, 1),
		tune.Below(traits.Width, "group", 256, 32),
	)
}

// Plan groups g's tasks into grids, and puts the grids and the host's own tasks on streams.
func (p *planner) Plan(g *dag.Graph, facts plan.Facts) (*plan.Plan, error) {
	o := build.Options{Nested: codegen.Flat, Lower: true, Lift: true, Rewrites: p.rewrites, Ahead: p.ahead}
	b, err := build.New("fused", g, facts, o)
	if err != nil {
		return nil, err
	}
	b.AllowOverlap(p.pdl)

	grids, name := batch.Choose(b, p.auto, p.grouping, b.Costs.HostLaunch, b.Costs.HostLaunchWithEvents())
	outline, err := grids.Quotient(b.Graph)
	if err != nil {
		return nil, err
	}
	if err := b.ScheduleOnStreams(outline, p.streams, grids.Ops(b)); err != nil {
		return nil, err
	}
	return b.Finish(fmt.Sprintf("%s, %s, on %s", grids.Describe(b), name, textfile.Count(len(b.Plan.Streams), "stream")))
}
