package graphs

import (
	"github.com/dagbench/dagbench/backends"
	"github.com/dagbench/dagbench/backends/internal/build"
	"github.com/dagbench/dagbench/backends/internal/estimate"
	"github.com/dagbench/dagbench/backends/internal/segment"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/deps"
	"github.com/dagbench/dagbench/internal/plan"
)

// A graphBuilder adds CUDA graphs to a plan.
type graphBuilder struct {
	*build.Builder
	// outline has one task per node. It is the builder's graph, or a Quotient of it.
	outline *dag.Graph
	// ops holds the op of each task of the outline.
	ops []plan.Op
	// branches, lanes and urgent are the options of those names.
	branches, lanes, urgent bool
}

// addHostGraph makes the whole outline one CUDA graph, which the host launches on one stream.
func (b *graphBuilder) addHostGraph() error {
	nodes, err := b.nodes(b.outline.Members(dag.NoLoop))
	if err != nil {
		return err
	}
	b.Plan.Streams = []plan.Stream{{}}
	b.Plan.Ops = []plan.Op{{Graph: b.finalise(nodes), Task: nodes[0].Task, Tasks: b.Graph.Len()}}
	return nil
}

// nodes returns the nodes of some tasks of the outline, in topological order. Of the edges among them, it keeps those
// that no others imply. The node of a loop holds the nodes of the loop's members.
func (b *graphBuilder) nodes(tasks []dag.TaskID) ([]plan.Op, error) {
	g, outlineIDs, err := segment.Subgraph(b.outline, tasks)
	if err != nil {
		return nil, err
	}
	edges := b.edges(g, outlineIDs)
	nodes := make([]plan.Op, g.Len())
	nodeOf := make([]int, g.Len())
	for i, id := range edges.Sorted {
		outlineID := outlineIDs[id]
		op := b.ops[outlineID]
		// With driver 580, a CUDA graph waits neither for tail launches nor for launches into streams made on the device.
		if b.LaunchesKernels(op.Task) {
			return nil, backends.Unsupportedf("task %q may launch kernels, which a CUDA graph does not always wait for; "+
				"launch=device runs such a task outside its CUDA graphs", b.Graph.Name(op.Task))
		}
		for _, pred := range edges.After[id] {
			op.After = append(op.After, nodeOf[pred])
		}
		if b.outline.Task(outlineID).Kind() == dag.LoopTask {
			iteration, err := b.nodes(b.outline.Members(outlineID))
			if err != nil {
				return nil, err
			}
			op.Loop = b.NewLoop(op.Task, iteration, sinks(iteration))
		}
		nodes[i] = op
		nodeOf[id] = i
	}
	return nodes, nil
}

// edges returns the edges and the order of a subgraph of the outline, given the ID that each of its tasks has in the outline.
func (b *graphBuilder) edges(g *dag.Graph, outlineIDs []dag.TaskID) deps.Lists {
	costs := make([]float64, g.Len())
	for id := range costs {
		costs[id] = estimate.WithIterations(b.outline, outlineIDs[id]) + b.Costs.KernelGap
	}
	edges := deps.Reduced(g)
	if b.lanes {
		edges = inLanesIfFaster(edges, costs)
	}
	if b.urgent {
		edges = edges.ByUrgency(costs)
	}
	return edges
}

func inLanesIfFaster(needed deps.Lists, costs []float64) deps.Lists {
	// rootDelay is the microseconds by which each root delays a launch.
	const rootDelay = 1
	time := func(edges deps.Lists) float64 { return edges.Length(costs) + rootDelay*float64(edges.Roots()) }
	if joined := needed.InLanes(costs); time(joined) < time(needed) {
		return joined
	}
	return needed
}

// successorCounts returns the number of nodes that directly wait for each node.
func successorCounts(nodes []plan.Op) []int {
	counts := make([]int, len(nodes))
	for _, op := range nodes {
		for _, earlier := range op.After {
			counts[earlier]++
		}
	}
	return counts
}

// sinks returns the indices of the nodes that have no successor.
func sinks(nodes []plan.Op) (indices []int) {
	for i, count := range successorCounts(nodes) {
		if count == 0 {
			indices = append(indices, i)
		}
	}
	return indices
}
