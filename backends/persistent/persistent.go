// Package persistent runs each segment of a graph in one resident kernel, whose workers wait for each other through
// device memory.
//
// Start with plan.go, and mode.go, which chooses how workers find their tasks. Each mode has a Go file that builds its
// tables, and a header of the same name that reads them:
//   - static: each worker runs a list that the host scheduled (with schedule.go, simulate.go, sync.go and lockstep.go);
//   - queue: workers take ready tasks from priority queues on the device;
//   - chains: a group of blocks goes through one list of each connected component's tasks (with links.go).
//
// whole.go chooses the tasks that are better left to the host.
//
// A share is one worker's part of a task. A task of several blocks has several shares, at most one per worker.
package persistent

import (
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/internal/execute"
	"github.com/dagbench/dagbench/internal/plan/tune"
	"github.com/dagbench/dagbench/spec"
)

// A planner holds the backend's options, which New describes.
type planner struct {
	mode, cluster, lockstep, carry string
	workers, threads, timeout      int
	cooperative, whole, graph      bool
	rewrites                       build.Rewrites
}

// New returns the backend that the options describe. The caller checks o.Err.
func New(o *spec.Options) backends.Backend {
	p := &planner{
		mode: o.Choice("mode", "auto chooses from the graph; static runs lists scheduled on the host; "+
			"queue uses priority queues on the device; chains gives each chain a group of blocks",
			"auto", "static", "queue", "chains"),
		cluster: o.Choice("cluster", "run a chain's block group, or the workers in lockstep, as a cluster, "+
			"on sm_90 and later; auto does so where it pays",
			"auto", "true", "false"),
		lockstep: o.Choice("lockstep", "run static lists one level at a time in one block or cluster, "+
			"unless the graph has loops; auto does so where it pays",
			"auto", "true", "false"),
		carry: o.Choice("carry", "pass the few words that may change between runs in the launch's parameters, in place of "+
			"an upload; auto does so if the graph has variable parameters",
			"auto", "true", "false"),
		whole: o.Bool("whole", false, "let the host launch the tasks that have too many blocks for the workers, "+
			"or that would make the workers few"),
		graph:   o.Bool("graph", false, "launch the segments, and what the host issues between them, as one CUDA graph"),
		workers: o.Int("workers", 0, 0, 1<<20, "maximum number of workers; 0 is as many as can be resident"),
		threads: o.Int("threads", 0, 0, 1<<20, "maximum number of threads per SM, even if bodies then spill registers; "+
			"0 is the most at which none does"),
		rewrites:    build.RewriteOptions(o),
		timeout:     o.Int("timeout", 10_000, 1, 1<<30, "milliseconds after which one wait on the device fails the run"),
		cooperative: o.Bool("cooperative", true, "use a cooperative launch, so that all blocks are resident at once"),
	}
	if o.Has("cluster") && p.mode == "queue" {
		o.Rejectf("mode=queue has no block groups, so it takes no cluster")
	}
	if o.Has("lockstep") && p.mode != "auto" && p.mode != "static" {
		o.Rejectf("mode=%s has no lists, so it takes no lockstep", p.mode)
	}
	return &execute.Backend{Planner: p}
}

// Knobs returns the options that a trial may vary for a graph with those traits.
func (*planner) Knobs(s tune.Traits) []tune.Knob {
	return append(build.RewriteKnobs(s),
		tune.Choice(s.Tasks > 1 && (s.Kernels || s.Blocks > maxRounds*s.SMs), "whole", "true", "true,graph=true"),
		tune.Choice(s.Kernels && s.Blocks > s.SMs, "threads", "2048", "1024"),
		tune.Choice(s.Tasks > 1, "graph", "true"),
		tune.Below(s.Blocks, "workers", s.SMs, 2*s.SMs, 3*s.SMs, 4*s.SMs),
		tune.Switch(s.Deep && s.Blocks > s.Width, "cluster"),
		tune.Switch(s.Deep && s.Blocks > 1 && s.Blocks <= 2*s.SMs && !s.Repeats, "lockstep"),
		tune.Switch(s.Variable, "carry"),
		tune.Choice(true, tune.Mode, "static", "queue", "chains"),
	)
}
