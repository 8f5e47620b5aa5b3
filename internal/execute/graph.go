package execute

import (
	"slices"

	"github.com/dagbench/dagbench/cuda"
	"github.com/dagbench/dagbench/dag"
	"github.com/dagbench/dagbench/internal/plan"
)

// An instantiatedGraph is a CUDA graph, with the executable graph that was made from it.
type instantiatedGraph struct {
	*cuda.Graph
	exec cuda.GraphExec
	// timestamps holds the nodes that an eventClock has added, and profiled those that a profilerClock times.
	timestamps map[cuda.Node]bool
	profiled   []profiledNode
}

type profiledNode struct {
	node cuda.Node
	task dag.TaskID
}

// buildGraph builds a CUDA graph from the nodes, and instantiates it with the given function.
func (l *loader) buildGraph(nodes []plan.Op, instantiate func(*cuda.Graph) cuda.GraphExec) *instantiatedGraph {
	l.endPhase("upload")
	graph := &instantiatedGraph{Graph: l.scope.Graph(), timestamps: map[cuda.Node]bool{}}
	l.building = graph
	l.addNodes(graph.Graph, nodes, nil)
	l.endPhase("build")
	graph.exec = instantiate(graph.Graph)
	l.endPhase("instantiate")
	return graph
}

// loadDeviceGraphs builds the CUDA graphs that kernels launch, and writes their handles to the plan's table.
func (l *loader) loadDeviceGraphs() {
	if len(l.plan.DeviceGraphs) == 0 {
		return
	}
	forDevice := func(g *cuda.Graph) cuda.GraphExec { return g.InstantiateForDevice(l.streams[0].Stream) }
	handles := make([]uint64, len(l.plan.DeviceGraphs))
	for i, nodes := range l.plan.DeviceGraphs {
		if nodes != nil {
			handles[i] = l.buildGraph(nodes, forDevice).exec.Handle()
		}
	}
	l.scope.Write(l.address(l.plan.Handles), cuda.Bytes(handles))
}

// addNodes adds ops to a graph. An op that depends on no other op depends on the nodes in entry. The result is the last
// nodes of the ops that no other op depends on.
func (l *loader) addNodes(graph *cuda.Graph, ops []plan.Op, entry []cuda.Node) (exits []cuda.Node) {
	// An op can be several nodes or none. To depend on op i is to depend on all of lastNodes[i].
	lastNodes := make([][]cuda.Node, len(ops))
	hasSuccessor := make([]bool, len(ops))
	for i, op := range ops {
		var after []cuda.Node
		for _, earlier := range op.After {
			after = append(after, lastNodes[earlier]...)
			hasSuccessor[earlier] = true
		}
		if op.After == nil {
			after = entry
		}

		if op.Loop != nil {
			lastNodes[i] = l.addLoop(graph, op, after)
			continue
		}
		for _, c := range l.bindWork(op) {
			after = []cuda.Node{l.addCall(graph, c, after)}
		}
		lastNodes[i] = after
	}

	for i, nodes := range lastNodes {
		if !hasSuccessor[i] {
			exits = append(exits, nodes...)
		}
	}
	return exits
}

// addCall adds a call to a graph, as a node that depends on the nodes in after.
func (l *loader) addCall(graph *cuda.Graph, c call, after []cuda.Node) cuda.Node {
	built := l.building
	// The planner does not know of a clock's events, and a programmatic edge must come from a kernel.
	if slices.ContainsFunc(after, func(n cuda.Node) bool { return built.timestamps[n] }) {
		c.launch.Overlap = false
	}
	node := c.addNode(graph, after)

	if c.kind == recordTimestamp {
		built.timestamps[node] = true
	}
	if c.profiled != nil {
		built.profiled = append(built.profiled, profiledNode{node, *c.profiled})
	}
	if s := c.site; s != nil {
		s.call = new(c)
		s.graph = built
		s.node = node
	}
	return node
}

// addLoop adds a loop that depends on the nodes in after, and returns its last nodes. A fixed loop is already unrolled,
// so its nodes go straight into the graph. Any other loop becomes a conditional node.
func (l *loader) addLoop(graph *cuda.Graph, op plan.Op, after []cuda.Node) []cuda.Node {
	loop := op.Loop
	var condition cuda.Condition
	if loop.Kind != plan.Fixed {
		condition = graph.Condition()
	}
	outer := l.condition
	l.condition = uint64(condition)
	defer func() { l.condition = outer }()

	if loop.Enter != nil {
		enter := l.bindLaunch(loop.Enter, op.Task)
		after = []cuda.Node{l.addCall(graph, enter, after)}
	}
	if loop.Kind == plan.Fixed {
		return l.addNodes(graph, loop.Ops, after)
	}

	addConditional := graph.While
	if loop.Kind == plan.If {
		addConditional = graph.If
	}
	node, body := addConditional(condition, after)
	l.addNodes(body, loop.Ops, nil)
	return []cuda.Node{node}
}
