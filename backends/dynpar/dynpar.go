// Package dynpar runs a graph with CUDA dynamic parallelism: the host makes one launch per segment, and kernels launch
// all the rest.
//
// Start with plan.go, which chooses one of three strategies:
//   - levels (levels.go and levels.cuh) launches one child grid per level, when that level is ready;
//   - ahead (ahead.go and ahead.cuh) launches the same grids before they are ready, from many threads at once;
//   - flow (flow.go and flow.cuh) has each finished task launch its ready successors.
package dynpar

import (
	"slices"

	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/spec"
)

// A planner holds the backend's options, which New describes.
type planner struct {
	mode     string
	flow     flowOptions
	ahead    aheadOptions
	pending  int
	pack     bool
	lift     string
	early    bool
	rewrites build.Rewrites
}

// New returns the backend that the options describe. The caller checks o.Err.
func New(o *spec.Options) backends.Backend {
	p := &planner{}
	p.mode = o.Choice("mode", "auto chooses from the graph; task launches one child grid per task or item; "+
		"tail and ordered launch one per level; ahead launches those before they are needed; "+
		"aggregate combines ready work into fewer children",
		"auto", "task", "tail", "ordered", "ahead", "aggregate")
	auto := p.mode == "auto"
	p.flow = readFlowOptions(o, auto)
	p.pending = o.Int("pending", 0, 16, 1<<20, "slots in the pending-launch pool; if not given, it is sized from the graph")
	p.early = o.Bool("early", auto || p.mode == "ahead", "launch levels ahead: in mode=auto where it pays, "+
		"and in mode=tail or ordered always, as mode=ahead does; off by default in those two")
	p.ahead = readAheadOptions(o)
	p.pack = o.Bool("pack", auto,
		"pack blocks that use much shared memory into larger blocks; off by default outside mode=auto")
	p.lift = o.Choice("lift", "lift kernels into bodies, which can share a child grid; "+
		"auto lifts in mode=ahead and mode=aggregate, and in mode=auto where it pays",
		"auto", "true", "false")
	p.rewrites = build.RewriteOptions(o)

	switch p.mode {
	case "task":
		p.flow.scope = noScope
		if o.Has("scope") || o.Has("backlog") || o.Has("linger") {
			o.Rejectf("mode=task aggregates nothing, so it takes no scope, backlog or linger; use mode=aggregate")
		}
	case "tail", "ordered", "ahead":
		if p.mode == "ahead" && !p.early {
			o.Rejectf("mode=ahead always launches early; use mode=ordered")
		}
		if o.Has("scope") || o.Has("threshold") || o.Has("coarsen") || o.Has("backlog") || o.Has("linger") {
			o.Rejectf("mode=%s flattens nested tasks and generations, "+
				"so it takes no scope, threshold, coarsen, backlog or linger", p.mode)
		}
	}
	return &execute.Backend{Planner: p, DeviceRuntime: true}
}

// readAheadOptions declares and reads the options of the ahead strategy.
func readAheadOptions(o *spec.Options) aheadOptions {
	a := aheadOptions{
		iterations: build.Ahead(o.Int("ahead", 0, 0, 255,
			"iterations of a loop to launch before its condition is known; if not given, enough for 32 child grids")),
		timeout: o.Int("timeout", 10_000, 1, 1<<30,
			"milliseconds without progress after which a child that was launched ahead fails the run"),
	}
	if !o.Has("ahead") {
		a.iterations = -1
	}
	return a
}

// readFlowOptions declares and reads the options of the flow strategy. Their defaults depend on whether the mode is auto.
func readFlowOptions(o *spec.Options, auto bool) flowOptions {
	threshold := 0
	coarsen := 1
	if auto {
		threshold = 32
		coarsen = 8
	}
	scopeName := o.Choice("scope",
		"the threads whose ready work shares one child grid; auto is grid if there are nested tasks, else block",
		"auto", "warp", "block", "grid")
	return flowOptions{
		scope: scope(slices.Index(scopeNames, scopeName)),
		threshold: o.Int("threshold", threshold, 0, 1<<30,
			"inner loops shorter than this run in the parent; 0 by default outside mode=auto"),
		coarsen: o.Int("coarsen", coarsen, 1, 1<<20,
			"inner iterations per thread of a child grid; 1 by default outside mode=auto"),
		linger: o.Int("linger", 8, 0, 1000,
			"microseconds that an idle block waits for more spawned work before it exits"),
		backlog: o.Int("backlog", 2, 1, 1<<30,
			"minimum spawned blocks waiting before a child grid is launched; running blocks take a smaller backlog"),
		continuation: o.Bool("continue", auto,
			"a block that finishes a task runs a ready successor itself; off by default outside mode=auto"),
	}
}

// Knobs returns the options that a trial may vary for a graph with those traits.
func (p *planner) Knobs(s tune.Traits) []tune.Knob {
	// Outside mode=auto every refinement is off by default, and a mode without them would be judged unfairly.
	refined := func(mode string) string {
		if s.Deep {
			mode += ",continue=true"
		}
		if s.Shared {
			mode += ",pack=true"
		}
		if s.Kernels {
			mode += ",lift=true"
		}
		return mode
	}
	canAggregate := s.Nested || (s.Width > 1 && s.Deep)
	return append(build.RewriteKnobs(s),
		tune.Choice(true, tune.Mode, refined("ahead"), refined("ordered"), refined("tail"), "ahead", "ordered", "tail"),
		// With nested tasks these modes launch a child per item, or per few iterations, and are a hundred times slower.
		tune.Choice(!s.Nested, tune.Mode, refined("aggregate"), refined("task"), "aggregate", "task"),
		tune.Switch(s.Kernels, "lift"),
		tune.Switch(s.Deep, "continue"),
		tune.Switch(s.Shared || s.Deep && p.early, "pack"),
		tune.Choice(s.Nested, "coarsen", "4", "16", "1"),
		tune.Choice(s.Nested, "threshold", "256", "32", "0"),
		tune.Choice(s.Spawns, "backlog", "1", "8", "32"),
		tune.Choice(s.Spawns, "linger", "0", "32"),
		tune.Choice(canAggregate && !p.byLevels(), "scope", "warp", "block", "grid"),
		// In the other modes, early only repeats mode=ahead.
		tune.Switch((s.Deep || s.Spawns) && p.mode == "auto", "early"),
		tune.Choice(s.Repeats && p.early, "ahead", "3", "63"),
	)
}
