package graphs

import (
	"slices"

	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/internal/plan"
)

// This file decides which edges of a CUDA graph are programmatic, for programmatic dependent launch (PDL).
//
// All the edges into a launch with Overlap are programmatic. It may start once its predecessors have released it, and it
// touches no memory before griddepcontrol.wait, which returns when all have ended. That is right in a graph of any shape:
//
//   - A kernel works, releases and ends only after its own wait. So the end of a node implies the end of all its
//     ancestors, and an edge that a longer path implies may still be left out.
//   - A kernel releases only when all its blocks have started and passed their wait. So the blocks that hold SMs while
//     they wait do so only for kernels that need no more SMs, and cannot deadlock.

// limitOverlap keeps PDL only for a kernel whose predecessors are all kernels, since CUDA has no other programmatic edges.
// Unless branches is set, it must also be in line, as on a stream: the only successor of its only predecessor. A kernel
// that no successor overlaps releases them only by ending.
func limitOverlap(nodes []plan.Op, branches bool) {
	successors := successorCounts(nodes)
	mayOverlap := func(after []int) bool {
		if len(after) == 0 || slices.ContainsFunc(after, func(earlier int) bool { return nodes[earlier].Launch == nil }) {
			return false
		}
		return branches || (len(after) == 1 && successors[after[0]] == 1)
	}

	releasesEarly := make([]bool, len(nodes))
	for _, op := range nodes {
		launch := op.Launch // the first that the op runs
		if op.Loop != nil {
			limitOverlap(op.Loop.Ops, branches)
			launch = op.Loop.Enter
		}
		if launch == nil {
			continue
		}
		launch.Overlap = launch.Overlap && mayOverlap(op.After)
		for _, earlier := range op.After {
			releasesEarly[earlier] = releasesEarly[earlier] || launch.Overlap
		}
	}

	for i, op := range nodes {
		if op.Launch != nil && !releasesEarly[i] {
			build.ReleaseAtEnd(op.Launch)
		} else if op.Loop != nil && op.Loop.Enter != nil {
			build.ReleaseAtEnd(op.Loop.Enter)
		}
	}
}
